// Sums, filters and searches over a `Vec`.
library;

use inputs::{numbers, opaque};

pub struct Summary {
    pub sum: u64,
    pub least: u64,
    pub most: u64,
}

pub fn summarise(items: Vec<u64>) -> Summary {
    let mut summary = Summary { sum: 0, least: u64::max(), most: 0 };
    for item in items.iter() {
        summary.sum += item;
        if item < summary.least {
            summary.least = item;
        }
        if item > summary.most {
            summary.most = item;
        }
    }
    summary
}

pub fn distinct(items: Vec<u64>) -> Vec<u64> {
    let mut kept: Vec<u64> = Vec::new();
    for item in items.iter() {
        let mut is_new = true;
        for other in kept.iter() {
            if other == item {
                is_new = false;
                break;
            }
        }
        if is_new {
            kept.push(item);
        }
    }
    kept
}

pub fn remove_below(ref mut items: Vec<u64>, threshold: u64) {
    let mut index = 0;
    while index < items.len() {
        if items.get(index).unwrap() < threshold {
            let _ = items.remove(index);
        } else {
            index += 1;
        }
    }
}

#[test]
fn summary() {
    let summary = summarise(numbers(7, 40, 10_000));
    assert(summary.sum == 221708 && summary.least == 558 && summary.most == 9870);
}

#[test]
fn deduplicate() {
    assert_eq(distinct(numbers(8, 24, 16)).len(), 12);
}

#[test]
fn filter() {
    let mut items = numbers(9, 30, 1_000);
    remove_below(items, opaque(400));
    assert(items.len() == 22 && items.last() == Some(829));
}
