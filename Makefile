# `make demo` and `make test` install their dependencies under this directory. They use the sourced ROS 2,
# else Jazzy's wheels on x86-64 Linux, else no ROS.

PYTHON ?= $$(tools/find-python)
ARGS ?=

ifneq ($(ROS_DISTRO),)
ROS := sourced
else ifeq ($(shell uname -sm),Linux x86_64)
ROS := wheels
else
ROS := none
endif

VENV := .venv$(addprefix -,$(ROS_DISTRO))
# pip compiles no bytecode, because the tests import only a small part of what is installed. Python
# must cache it on import, or each of the tests' many subprocesses would take seconds longer.
unexport PYTHONDONTWRITEBYTECODE
PIP := $(VENV)/bin/python -m pip install --quiet --no-compile
RUN := tools/with-ros
PYTEST := $(RUN) python -m pytest $(if $(filter none,$(ROS)),,-p tools.require_ros)
# The CMake that comes with the wheels has a new name for this option.
QUIET := $(if $(ROS_DISTRO),-Wno-dev,-Wno-author)

.PHONY: demo test build lint measure reference clean
.NOTPARALLEL:
.DELETE_ON_ERROR:

demo: $(VENV)/.demo build
	$(RUN) python -m saliency_ros.cli.demo $(ARGS)

# ROS's own pytest plugins do not load in a current pytest. The nodes' tests wait for messages,
# so they run serially.
test: export PYTEST_DISABLE_PLUGIN_AUTOLOAD := 1
test: $(VENV)/.test $(if $(filter wheels,$(ROS)),$(VENV)/tf2_msgs/.done .venv-launch/.done) build lint
ifeq ($(ARGS),)
	$(PYTEST) -m 'not ros' -p xdist --numprocesses 2 --dist loadfile
	$(PYTEST) -m ros
else
	$(PYTEST) $(ARGS)
endif

lint: $(VENV)/.test
	$(VENV)/bin/ruff check . scripts/*
	$(VENV)/bin/ruff format --check . scripts/*
	$(VENV)/bin/mypy

# The node's rates, latency and memory, in about twelve minutes.
measure: $(VENV)/.demo $(if $(filter wheels,$(ROS)),$(VENV)/tf2_msgs/.done) build
	$(RUN) python -m saliency_ros.cli bench --targets $(ARGS)

# Rewrites config/saliency.yaml and the parameter table of docs/node.md from the setting specs.
reference: $(VENV)/.demo
	$(VENV)/bin/python tools/write_reference.py

build: $(VENV)/.demo
ifneq ($(ROS),none)
	$(RUN) --no-overlay python -m colcon build --paths . \
		--cmake-args $(QUIET) -DCMAKE_BUILD_TYPE=Release -DPython3_EXECUTABLE=$(CURDIR)/$(VENV)/bin/python
endif

clean:
	rm -rf .venv .venv-* build install log

# An environment keeps the Python that made it, until `make clean`.
$(VENV)/pyvenv.cfg:
	python="$(PYTHON)" && "$$python" -m venv $(if $(ROS_DISTRO),--system-site-packages) $(VENV)

$(VENV)/.none: | $(VENV)/pyvenv.cfg
	touch $@

# NumPy keeps the system's major version, because ROS's own extensions were built against it.
$(VENV)/.sourced: tools/requirements-colcon.txt | $(VENV)/pyvenv.cfg
	$(VENV)/bin/python -c 'import numpy; print(f"numpy=={numpy.__version__[0]}.*")' > $(VENV)/constraints.txt
	$(VENV)/bin/python -m pip config --quiet --site set install.constraint "$(CURDIR)/$(VENV)/constraints.txt"
	$(PIP) -r $<
	touch $@

# The wheels' CMake files name an include directory of the machine that built them, and colcon
# expects a set-up script in every prefix.
$(VENV)/.wheels: tools/requirements-ros.txt tools/requirements-colcon.txt | $(VENV)/pyvenv.cfg
	$(PIP) -r $<
	sed -i 's#"/opt/python/[^"]*"#""#' $(VENV)/share/*/cmake/*generator_pyExport.cmake
	touch $(VENV)/local_setup.sh
	touch $@

# An older pip cannot find the CUDA release that torch and numba-cuda have in common.
$(VENV)/.demo: $(VENV)/.$(ROS) setup.py pyproject.toml
	$(PIP) 'pip>=25'
	$(PIP) --editable '.[demo]'
	touch $@

# torch would install a setuptools that colcon rejects. setup.py explains --no-deps.
$(VENV)/.test: $(VENV)/.demo
	$(PIP) --editable '.[test]' 'setuptools<80'
	$(PIP) --no-deps 'pysodmetrics>=1.6.2'
	touch $@

# The wheels lack tf2_msgs, without which the node reads no TF. tools/with-ros adds this prefix.
$(VENV)/tf2_msgs/.done: tools/tf2_msgs/CMakeLists.txt tools/tf2_msgs/msg/TFMessage.msg $(VENV)/.wheels | $(VENV)/.demo
	$(RUN) --no-overlay python -m colcon build --paths tools/tf2_msgs --merge-install \
		--install-base $(@D) --cmake-args $(QUIET) -DPython3_EXECUTABLE=$(CURDIR)/$(VENV)/bin/python
	touch $@

# If this fails, the launch tests fail with that cause; the others still run.
.venv-launch/.done: tools/setup-play-launch $(VENV)/.wheels
	-$<
