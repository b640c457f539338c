#!/usr/bin/env bash
# Each way to install gives a program that optimises from any folder, with the checkout and the build gone.
# It takes the last commit, and builds in release four times.
set -euo pipefail
repository=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
unset SWAYOPT_PREBUILT_BUNDLE SWAYOPT_PLUGIN_PATH
export CARGO_TARGET_DIR=$work/target

git clone --quiet "$repository" checkout
cargo install --quiet --locked --path checkout/host --root by-path
archive=$(checkout/host/release-archive.sh)
tar -xzf "$archive"
mv swayopt-* by-archive
cargo install --quiet --locked --git "file://$work/checkout" swayopt --root by-git

# Built for debugging, to be loaded by a release host.
(cd checkout && cargo build --quiet --locked --package mypass)
cp target/debug/libmypass.* .

mkdir -p dependent/src
cat >dependent/Cargo.toml <<END
[package]
name = "dependent"
edition = "2024"

[dependencies]
swayopt = { path = "../checkout/host" }
END
cat >dependent/src/main.rs <<'END'
fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut module = swayopt::text::parse_str(&std::fs::read_to_string("in.ir")?)?;
    swayopt::optimize(&mut module, "O2")?;
    Ok(print!("{}", swayopt::text::print(&module)))
}
END
# So that it shares the dependencies that are built already.
cp checkout/Cargo.lock dependent
(cd dependent && cargo build --quiet --release)
cp target/release/dependent by-dependency

rm -rf checkout target dependent
cat >in.ir <<'END'
script {
    entry fn main(a: u64) -> bool {
        local { u64, u64 } pair
        entry(a: u64):
        v0 = get_local __ptr { u64, u64 }, pair
        v1 = init_aggr v0 [a, a]
        v2 = const u64 2
        v3 = cmp gt a v2
        ret bool v3
    }
}
END
./by-dependency >expected.ir
grep -q 'fn main' expected.ir
if grep -q init_aggr expected.ir; then exit 1; fi
for route in by-path by-git by-archive; do
    HOME=/nonexistent TMPDIR=/nonexistent $route/bin/opt -O2 in.ir | cmp - expected.ir
    $route/bin/opt --plugin-dir . -mypass in.ir | grep -q 'cmp lt'
    echo "$route: ok"
done
by-archive/bin/opt --no-bundled-plugins --plugin-dir by-archive/plugins -O2 in.ir | cmp - expected.ir
echo "by-dependency and the archive's plugin files: ok"
