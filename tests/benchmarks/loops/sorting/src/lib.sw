// Sorting bids, and taking the median of an oracle's reports.
library;

use inputs::{next, numbers, opaque};

pub fn insertion_sort(ref mut items: Vec<u64>) {
    let mut sorted = 1;
    while sorted < items.len() {
        let item = items.get(sorted).unwrap();
        let mut hole = sorted;
        while hole > 0 && items.get(hole - 1).unwrap() > item {
            items.set(hole, items.get(hole - 1).unwrap());
            hole -= 1;
        }
        items.set(hole, item);
        sorted += 1;
    }
}

fn sift_down(ref mut items: Vec<u64>, start: u64, end: u64) {
    let mut parent = start;
    while 2 * parent + 1 < end {
        let mut child = 2 * parent + 1;
        if child + 1 < end && items.get(child).unwrap() < items.get(child + 1).unwrap() {
            child += 1;
        }
        if items.get(parent).unwrap() >= items.get(child).unwrap() {
            return;
        }
        items.swap(parent, child);
        parent = child;
    }
}

pub fn heap_sort(ref mut items: Vec<u64>) {
    let mut end = items.len();
    let mut start = end / 2;
    while start > 0 {
        start -= 1;
        sift_down(items, start, end);
    }
    while end > 1 {
        end -= 1;
        items.swap(0, end);
        sift_down(items, 0, end);
    }
}

pub fn median(reports: [u64; 9]) -> u64 {
    let mut reports = reports;
    let mut placed = 0;
    while placed < 5 {
        let mut least = placed;
        let mut index = placed + 1;
        while index < 9 {
            if reports[index] < reports[least] {
                least = index;
            }
            index += 1;
        }
        let displaced = reports[placed];
        reports[placed] = reports[least];
        reports[least] = displaced;
        placed += 1;
    }
    reports[4]
}

#[test]
fn insertion() {
    let mut items = numbers(1, 24, 1_000);
    insertion_sort(items);
    assert(items.get(0) == Some(41) && items.get(12) == Some(580) && items.get(23) == Some(969));
}

#[test]
fn heap() {
    let mut items = numbers(2, 48, 100_000);
    heap_sort(items);
    assert(items.get(0) == Some(4742) && items.get(20) == Some(50235) && items.get(47) == Some(96542));
}

#[test]
fn median_of_nine() {
    let mut reports = [0; 9];
    let mut state = opaque(3);
    let mut index = 0;
    while index < 9 {
        state = next(state);
        reports[index] = state % 5_000;
        index += 1;
    }
    assert_eq(median(reports), 2382);
}
