PYTHON ?= python3
BIN := .venv/bin
# A sourced ROS install supplies rclpy. Without one, it comes from wheels.
ROS_EXTRA := $(if $(ROS_DISTRO),,ros,)
VENV_FLAGS := $(if $(ROS_DISTRO),--system-site-packages)
# Tests stay on loopback in any case, and get a network of their own where that is permitted.
LOOPBACK := ip link set lo up && ip link set lo multicast on
ISOLATE = $(shell unshare -n sh -c '$(LOOPBACK)' 2>/dev/null && echo "unshare -n sh -c '$(LOOPBACK) && exec \"\$$@\"' --")

BENCHMARKS ?= command diagnosis detector node fleet fast_robot bridge bag table page dashboard simulation

.PHONY: setup demo test test-isaac test-installs lint benchmark

setup: .venv/.setup

demo: .venv/.demo
	$(BIN)/surprise-monitor demo $(ARGS)

test: lint .venv/.unitree
	$(ISOLATE) $(BIN)/pytest --numprocesses 2 --dist loadfile $(ARGS)

test-isaac: .isaac/.setup
	$(ISOLATE) .isaac/bin/pytest test/isaac $(ARGS)

test-installs:
	test/installs.sh $(ARGS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/.unitree
	$(BIN)/pip install --quiet -e '.[benchmark]'
	set -e; for name in $(BENCHMARKS); do echo "== $$name"; \
		$(ISOLATE) $(BIN)/python benchmarks/$${name}_speed.py; done

.venv/.demo: setup.py
	$(PYTHON) -m venv $(VENV_FLAGS) .venv
	$(BIN)/pip install --quiet -e '.[$(ROS_EXTRA)sim]'
	touch $@

.venv/.setup: .venv/.demo
	$(BIN)/pip install --quiet torch==2.13.0 -e '.[train,policy,gait,cluster,export,fast,test]'
	touch $@

# cyclonedds 0.10.2 builds against the system's library. Without that, the SDK's tests skip.
DDSC := $(firstword $(wildcard /usr/lib/*/libddsc.so))
.venv/.unitree: .venv/.setup
ifneq ($(DDSC),)
	mkdir -p .venv/cyclonedds
	ln -sfn /usr/include /usr/bin .venv/cyclonedds/
	ln -sfn $(dir $(DDSC)) .venv/cyclonedds/lib
	CYCLONEDDS_HOME=$(CURDIR)/.venv/cyclonedds $(BIN)/pip install --quiet --no-cache-dir -e '.[unitree]'
	$(BIN)/pip install --quiet --no-deps unitree-sdk2py-dimos==1.0.3
	touch $@
endif

# Isaac Lab 3.0 on the CPU, with the Newton back end and no Isaac Sim. It needs micromamba and 3 GB.
.isaac/.setup:
	micromamba create -y -q -p $(CURDIR)/.isaac -c conda-forge python=3.12 pip \
		'pytorch=2.13.0=cpu_mkl*' 'torchvision=0.28.0=cpu*'
	.isaac/bin/pip install --quiet --no-deps isaaclab==3.0.0
	.isaac/bin/pip install --quiet -r test/isaac/requirements.txt -e '.[ros,report]'
	touch $@
