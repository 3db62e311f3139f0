VENV ?= .venv
INPUT ?= street
OUT ?= out/demo
RUN = . $(VENV)/bin/activate &&
export INPUT OUT

.PHONY: env demo lint test test-installs

env: $(VENV)/.ready

$(VENV)/.ready: setup.py tools/make_env tools/build_messages tools/activate.sh $(wildcard tools/*.txt)
	tools/make_env $(VENV)
	touch $@

demo: env
	$(RUN) tools/isolated python tools/demo.py "$$INPUT" "$$OUT"

lint: env
	$(RUN) ruff check . && ruff format --check . && mypy && lint-imports --no-logo

test: lint
	$(RUN) tools/isolated python -m pytest --numprocesses 2 --dist loadfile

# The checks that download: other ways to install, other versions, and training.
test-installs: env
	VENV=$(VENV) tools/test_installs
