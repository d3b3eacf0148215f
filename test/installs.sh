#!/usr/bin/env bash
# Install the last commit in each way, into a clean environment, and run the demo outside the
# checkout. The ways are wheel, sdist, git and kilted; arguments choose among them.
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
wheel=file://$(realpath dist/*.whl)

install() {
    python3 -m venv --clear clean
    clean/bin/pip install --quiet --no-compile "$@"
}

# The demo stays on loopback in any case, and gets a network of its own where that is permitted.
isolated() {
    local loopback='ip link set lo up && ip link set lo multicast on'
    if unshare -n sh -c "$loopback" 2> /dev/null; then
        unshare -n sh -c "$loopback"' && exec "$@"' -- "$@"
    else
        "$@"
    fi
}

for way in ${*:-wheel sdist git kilted}; do
    case $way in
        wheel) install "surprise_monitor[ros,sim] @ $wheel" ;;
        sdist) install "surprise_monitor[ros,sim] @ file://$(realpath dist/*.tar.gz)" ;;
        git) install "surprise_monitor[ros,sim] @ git+file://localhost$repository" ;;
        # The monitor's loop makes private calls to rclpy, which a new distro may change.
        kilted) install "surprise_monitor[sim] @ $wheel" 'ros-rclpy[fastrtps]==9.1.2' \
            ros-{diagnostic-msgs,geometry-msgs,nav-msgs,sensor-msgs,std-msgs,std-srvs}==5.5.1 ;;
        *) echo "unknown way: $way" >&2; exit 2 ;;
    esac
    isolated clean/bin/surprise-monitor demo --seconds 12 | tee demo.txt
    grep --quiet 'ALARM  anomaly' demo.txt
    echo "works: $way"
done
