//! Keeps docs/passes.md equal to the descriptors. `UPDATE_EXPECT=1 cargo test --test all reference` writes it anew.

use std::{collections::BTreeMap, fmt::Write};

use expect_test::expect_file;
use swayopt::{
    Optimizer,
    pipeline::{LEVELS, Step},
    plugins::{Kind, PassSpec, Scope},
};

const HEAD: &str = "\
# Passes

Every bundled pass and analysis, by category. `@category` names a category in a [pipeline](pipelines.md). The source file of
each pass opens with its contract, and with what it leaves alone.

This page is generated from the passes' descriptors by `UPDATE_EXPECT=1 cargo test --test all reference`.
";

fn cell(text: &str) -> String {
    text.replace('|', "\\|")
}

fn details(spec: &PassSpec) -> String {
    let lists = [("Also called", &spec.aliases), ("Requires", &spec.requires), ("Followed by", &spec.followed_by)];
    let filled = lists.into_iter().filter(|(_, names)| !names.is_empty());
    filled.map(|(label, names)| format!(" {label} `{}`.", names.join("`, `"))).collect()
}

#[test]
fn the_reference_of_passes_is_current() -> anyhow::Result<()> {
    let optimizer = Optimizer::bundled()?;
    let levels =
        LEVELS.iter().map(|level| Ok((level, optimizer.plan_text(level)?))).collect::<anyhow::Result<Vec<_>>>()?;
    let mut categories = BTreeMap::<&str, [String; 2]>::new();
    for pass in optimizer.registry.passes() {
        let spec = optimizer.registry.spec(pass);
        let [passes, options] = categories.entry(&spec.category).or_default();
        let scope = if spec.scope == Scope::Function { "function" } else { "module" };
        let running = levels.iter().filter(|(_, pipeline)| Step::passes(&pipeline.steps).any(|step| step.pass == pass));
        let runs_in = match spec.kind {
            Kind::Analysis => "on demand".to_owned(),
            Kind::Mandatory => "mandatory".to_owned(),
            Kind::Optimisation => running.map(|(level, _)| **level).collect::<Vec<_>>().join(" "),
        };
        writeln!(passes, "| `{}` | {scope} | {runs_in} | {}.{} |", spec.name, cell(&spec.summary), details(spec))?;
        for option in &spec.options {
            let (values, default) = (cell(&option.default.placeholder()), option.default.default_value());
            writeln!(
                options,
                "| `{}<{}={values}>` | `{default}` | {} |",
                spec.name,
                option.name,
                cell(&option.summary)
            )?;
        }
    }
    let mut page = HEAD.to_owned();
    for (category, [passes, options]) in categories {
        write!(page, "\n## `@{category}`\n\n| Name | Scope | Runs in | What it does |\n|---|---|---|---|\n{passes}")?;
        if !options.is_empty() {
            write!(page, "\n| Option | Default | Meaning |\n|---|---|---|\n{options}")?;
        }
    }
    expect_file!["../../docs/passes.md"].assert_eq(&page);
    Ok(())
}
