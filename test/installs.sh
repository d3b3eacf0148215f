#!/usr/bin/env bash
# Install the last commit from a wheel, an sdist and a git URL, each into a clean environment, and
# run the demo outside the checkout.
set -euo pipefail
repository=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
git clone --quiet "$repository" source
python3 -m venv builder
builder/bin/pip install --quiet build
builder/bin/python -m build --outdir dist source > /dev/null
rm -rf source
for origin in "file://$scratch"/dist/"$(basename dist/*.whl)" \
    "file://$scratch"/dist/"$(basename dist/*.tar.gz)" "git+file://localhost$repository"; do
    python3 -m venv --clear clean
    clean/bin/pip install --quiet --no-compile "surprise_monitor[ros,sim] @ $origin"
    clean/bin/surprise-monitor demo --seconds 12 | tee demo.txt
    grep --quiet ALARM demo.txt
    echo "works from $origin"
done
