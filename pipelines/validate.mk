# TensorFlow Data Validation needs older libraries than tfpointseg, so it has an environment of its own.
VALIDATE_VENV := .venv-validate
VALIDATE_LOCK := requirements/validate.txt
VALIDATE_INSTALLED := $(VALIDATE_VENV)/.installed

.PHONY: validate validate-setup validate-lock

# make validate RECORDS=records/aerial [PREVIOUS=records/last-year] [OPTIONS="--allow-missing sofa"]
validate: $(if $(RECORDS),$(VALIDATE_INSTALLED))
	$(if $(RECORDS),,$(error Name the records: make validate RECORDS=records/NAME))
	$(VALIDATE_VENV)/bin/python pipelines/validate_tfrecords.py --records "$(RECORDS)" \
		$(if $(PREVIOUS),--previous "$(PREVIOUS)") $(OPTIONS)

validate-setup: $(VALIDATE_INSTALLED)

test-slow: $(VALIDATE_INSTALLED)

validate-lock: | $(VENV)/bin/uv
	$(VENV)/bin/uv pip compile requirements/validate.in --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file $(VALIDATE_LOCK)

$(VALIDATE_INSTALLED): $(VALIDATE_LOCK) | $(VENV)/bin/uv
	@echo "Installing TensorFlow Data Validation in $(VALIDATE_VENV) (2.5 GB)"
	$(VENV)/bin/uv venv --quiet --allow-existing --python 3.11 $(VALIDATE_VENV)
	$(VENV)/bin/uv pip sync --quiet --compile-bytecode --python $(VALIDATE_VENV) $(VALIDATE_LOCK)
	touch $@
