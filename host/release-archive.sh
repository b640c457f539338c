#!/usr/bin/env bash
# Makes a release archive for this platform, and prints its path.
# With --with-forc it also holds forc-opt, which takes a quarter of an hour more to build.
set -euo pipefail
shopt -s nullglob
cd "$(dirname "$0")/.."

programs=(opt)
case "$*" in
    "") ;;
    --with-forc) programs+=(forc-opt) ;;
    *) echo "usage: $0 [--with-forc]" >&2; exit 2 ;;
esac

target=${CARGO_TARGET_DIR:-target}
unset SWAYOPT_PREBUILT_BUNDLE
cargo build --locked --release --target-dir "$target" --package swayopt
[ ${#programs[@]} = 1 ] || cargo build --locked --release --target-dir "$target" --package forc-opt
opt=$target/release/opt

name=swayopt-$("$opt" --version | cut -d' ' -f2)-$(rustc --print host-tuple)
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir -p "$stage/$name"/{bin,plugins,completions}
cp -R LICENSE-* ./*.md docs "$stage/$name"
for program in "${programs[@]}"; do
    cp "$target/release/$program" "$stage/$name/bin"
    for shell in bash zsh fish; do
        HOME=$stage XDG_DATA_HOME='' SWAYOPT_PLUGIN_PATH='' "$target/release/$program" completions $shell \
            >"$stage/$name/completions/$program.$shell"
    done
done
# The programs hold these already, as one library. The plain files are for `--no-bundled-plugins --plugin-dir plugins`.
plugins=$("$opt" --list-plugins | awk '$NF == "(bundled)" { print $1 }')
# shellcheck disable=SC2086
cargo build --locked --profile bundle --target-dir "$target" $(printf -- '--package %s ' $plugins)
for plugin in $plugins; do
    cp "$target/bundle/lib${plugin//-/_}".{s[o],dyli[b]} "$stage/$name/plugins"
done

tar -czf "$target/$name.tar.gz" -C "$stage" "$name"
echo "$target/$name.tar.gz"
