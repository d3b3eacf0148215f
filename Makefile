PYTHON ?= python3
BIN := .venv/bin
# A sourced ROS install supplies rclpy. Without one, it comes from wheels.
ROS_EXTRA := $(if $(ROS_DISTRO),,ros,)
VENV_FLAGS := $(if $(ROS_DISTRO),--system-site-packages)
# Tests stay on loopback in any case, and get a network of their own where that is permitted.
LOOPBACK := ip link set lo up && ip link set lo multicast on
ISOLATE = $(shell unshare -n sh -c '$(LOOPBACK)' 2>/dev/null && echo "unshare -n sh -c '$(LOOPBACK) && exec \"\$$@\"' --")

.PHONY: setup demo test lint benchmark

setup: .venv/.setup

demo: .venv/.demo
	$(BIN)/surprise-monitor demo $(ARGS)

test: lint
	$(ISOLATE) $(BIN)/pytest $(ARGS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: setup
	$(BIN)/pip install --quiet -e '.[benchmark]'
	$(BIN)/python benchmarks/detector_speed.py
	$(ISOLATE) $(BIN)/python benchmarks/node_speed.py

.venv/.demo: setup.py
	$(PYTHON) -m venv $(VENV_FLAGS) .venv
	$(BIN)/pip install --quiet -e '.[$(ROS_EXTRA)sim]'
	touch $@

.venv/.setup: .venv/.demo
	$(BIN)/pip install --quiet torch==2.13.0 -e '.[train,policy,test]'
	touch $@
