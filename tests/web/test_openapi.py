"""Schemathesis checks the OpenAPI document. LAYTHEORY_FUZZ scales its number of examples."""

import os
import subprocess
import sys

import jsonschema
import requests
from helpers import REPOSITORY_ROOT

from laytheory.web.endpoints import ENDPOINTS


def test_fuzzed_requests_conform_to_openapi_document(server, tmp_path):
    checks = "not_a_server_error,status_code_conformance,response_schema_conformance"
    options = ["--checks", checks, "--phases", "examples,fuzzing", "--seed", "1", "--no-shrink"]
    options += ["--max-examples", os.environ.get("LAYTHEORY_FUZZ", "10")]
    options += ["--suppress-health-check", "all", "--generation-database", "none"]
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json"]
    process = subprocess.run(command + options, capture_output=True, encoding="utf-8", cwd=tmp_path)
    assert process.returncode == 0, process.stdout
    assert f"Tested: {len(ENDPOINTS)}" in process.stdout


def test_fit_response_matches_openapi_schema(server):
    openapi_document = requests.get(f"{server.url}/openapi.json").json()
    response_content = openapi_document["paths"]["/api/fit"]["post"]["responses"]["200"]["content"]
    schema = response_content["application/json"]["schema"] | {
        "components": openapi_document["components"]
    }
    fit_record = server.upload(
        "fit", REPOSITORY_ROOT / "examples/exams.csv", formula="pride ~ score"
    ).json()
    assert jsonschema.Draft202012Validator(schema).is_valid(fit_record)
    assert not jsonschema.Draft202012Validator(schema).is_valid(fit_record | {"rows": "many"})
