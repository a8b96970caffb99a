import os
import re
import shutil
from contextlib import contextmanager

import pytest
import requests
from axe_playwright_python.sync_playwright import Axe
from helpers import skip_unless_ci
from playwright.sync_api import expect, sync_playwright
from serving import start_server

# This runs at the start of the server and of each worker. It hides packages, and logs every
# connection and every file opened in a directory named secrets.
AUDIT_HOOK_TEMPLATE = """
import sys

sys.modules.update(dict.fromkeys({hidden!r}))

def record(event, arguments):
    reads = event in ("open", "os.scandir", "os.listdir") and "secrets/" in f"{{arguments[0]}}/"
    if reads or event in ("socket.connect", "socket.getaddrinfo"):
        with open({log!r}, "a") as log:
            print(event, arguments, file=log)

sys.addaudithook(record)
"""


class RunningServer:
    def __init__(self, port, process, audit_log, environment):
        self.port, self.process = port, process
        self.audit_log, self.environment = audit_log, environment
        self.url = f"http://127.0.0.1:{port}"

    def post(self, endpoint_name, json=None, **kwargs):
        return requests.post(f"{self.url}/api/{endpoint_name}", json=json, **kwargs)

    def upload(self, endpoint_name, *files, field="file", **fields):
        """Post a form whose `files` are paths or (name, content) pairs."""
        named_files = [
            file if isinstance(file, tuple) else (file.name, file.read_bytes()) for file in files
        ]
        return self.post(endpoint_name, data=fields, files=[(field, file) for file in named_files])


@contextmanager
def start_audited_server(directory, *hidden_packages):
    audit_log = directory / "touched.log"
    audit_log.touch()
    (directory / "sitecustomize.py").write_text(
        AUDIT_HOOK_TEMPLATE.format(hidden=hidden_packages, log=str(audit_log))
    )
    paths = filter(None, [str(directory), os.environ.get("PYTHONPATH")])
    environment = {"PYTHONPATH": os.pathsep.join(paths)}
    with start_server(cwd=directory, env=os.environ | environment) as (port, process):
        yield RunningServer(port, process, audit_log, environment)


@pytest.fixture(scope="session")
def server(server_factory):
    """Yield a server without the vision extra, so that no request downloads a model."""
    with server_factory("onnxruntime") as running_server:
        yield running_server


@pytest.fixture(scope="session")
def server_factory(tmp_path_factory):
    """Return a function that starts a server in which the given packages are hidden."""
    return lambda *hidden_packages: start_audited_server(
        tmp_path_factory.mktemp("server"), *hidden_packages
    )


# Playwright keeps an event loop running, which must not outlast the tests that use it.
@pytest.fixture(scope="module")
def browser_tab():
    """Yield one page per module, because Plotly loads much faster the second time."""
    browser_paths = filter(
        None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])
    )
    browser_path = next(browser_paths, None) or skip_unless_ci("needs chromium on PATH")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=browser_path).new_page()
        page.set_default_timeout(15_000)
        page_errors = []
        page.on("pageerror", lambda error: page_errors.append(error))
        page.on(
            "console",
            lambda message: "Security Policy" in message.text and page_errors.append(message.text),
        )
        page.on(
            "request",
            lambda request: "//127.0.0.1:" in request.url or page_errors.append(request.url),
        )
        yield page, page_errors


class ExplorerDriver:
    """A driver that locates the page's controls by their accessible names."""

    def __init__(self, page, server, download_directory):
        self.page, self.server, self.download_directory = page, server, download_directory
        self.dialog_types = []

    def accept_dialog(self, dialog):
        self.dialog_types.append(dialog.type)
        dialog.accept()

    def reload_page(self):
        self.page.reload()
        expect(self.page.locator("h1")).to_be_visible()
        return self.wait_until_idle()

    def open_view(self, view, server=None):
        self.server = server or self.server
        self.page.goto(f"{self.server.url}/#{view}")
        expect(self.page.locator(f"nav [aria-current][href='#{view}']")).to_be_visible()
        return self.wait_until_idle()

    def wait_until_idle(self):
        idle_predicate = "() => !document.querySelector('[aria-busy=true]')"
        self.page.wait_for_function(idle_predicate, timeout=600_000)
        return self

    def __getitem__(self, label):
        return self.page.get_by_label(label, exact=True)

    def click_buttons(self, *names):
        for name in names:
            self.wait_until_idle().page.get_by_role("button", name=name, exact=True).click()

    def select_radio(self, label):
        self.page.get_by_role("radio", name=label).check()

    def upload_files(self, *files):
        self.page.locator(".drop input").first.set_input_files(files)
        return self.wait_until_idle()

    def import_file(self, file):
        self["Open an exported file"].set_input_files(file)
        return self.wait_until_idle()

    def submit_text(self, label, text):
        self[label].fill(text)
        self[label].press("Enter")

    def expand_section(self, summary):
        self.page.get_by_text(summary, exact=True).click()

    def get_selected_option(self, label):
        return self.wait_until_idle()[label].locator("option:checked").inner_text()

    def find_overflowing_inputs(self, selector):
        """Return the values of the inputs that are too narrow to show them."""
        inputs = self.wait_until_idle().page.locator(selector)
        return inputs.evaluate_all(
            "inputs => inputs.filter(e => e.scrollWidth > e.clientWidth).map(e => e.value)"
        )

    def get_text(self, selector):
        return self.wait_until_idle().page.locator(selector).inner_text()

    def get_notes(self):
        return self.wait_until_idle().page.locator(".notes li").all_inner_texts()

    def get_table_rows(self, table_label):
        rows = self.wait_until_idle().page.locator(f"table[aria-label='{table_label}'] tbody tr")
        return rows.evaluate_all("rows => rows.map(r => [...r.cells].map(c => c.textContent))")

    def get_numeric_column(self, table_label, column_index=1):
        """Return a table's column keyed by row name, with percentages as proportions."""
        cells = {row[0]: row[column_index] for row in self.get_table_rows(table_label)}
        return {
            key: float(cell.rstrip("%")) / (100 if "%" in cell else 1)
            for key, cell in cells.items()
        }

    def get_trace_data(self, description, axis="x"):
        """Return the `axis` values of each trace of a chart."""
        chart = self.wait_until_idle().page.get_by_role("img", name=re.compile(f"^{description}"))
        expect(chart.locator(".point").first).to_be_attached()
        return chart.locator(".js-plotly-plot").evaluate(f"plot => plot.data.map(t => t.{axis})")

    def download_file(self, button_name):
        with self.page.expect_download() as download_event:
            self.click_buttons(button_name)
        path = self.download_directory / download_event.value.suggested_filename
        download_event.value.save_as(path)
        return path

    def export_scenario(self):
        """Export the view, and return the scenario's path and the executed script's variables."""
        self.click_buttons("Export")
        scenario_path, script_path = (
            self.download_file(f"Download scenario.{extension}") for extension in ("yaml", "py")
        )
        self.click_buttons("Close")
        namespace = {}
        exec(script_path.read_text(encoding="utf-8"), namespace)
        return scenario_path, namespace

    def find_accessibility_violations(self):
        """Return the violations that axe reports, and any horizontal overflow."""
        axe_violations = Axe().run(self.wait_until_idle().page).response["violations"]
        violations = [
            (violation["id"], violation["nodes"][0]["html"]) for violation in axe_violations
        ]
        has_horizontal_overflow = self.page.evaluate(
            "document.documentElement.scrollWidth > innerWidth"
        )
        return [*violations, "too wide"] if has_horizontal_overflow else violations


@pytest.fixture
def explorer(browser_tab, server, tmp_path, monkeypatch):
    """Yield a driver, and fail if a script throws or the page contacts another host."""
    monkeypatch.chdir(tmp_path)
    page, page_errors = browser_tab
    page_errors.clear()
    page.set_viewport_size({"width": 1280, "height": 800})
    driver = ExplorerDriver(page, server, tmp_path)
    page.on("dialog", dialog_handler := driver.accept_dialog)
    yield driver
    page.unroute_all(behavior="ignoreErrors")
    if page.url != "about:blank":
        page.evaluate("localStorage.clear(); sessionStorage.clear()")
    page.goto("about:blank")
    page.remove_listener("dialog", dialog_handler)
    assert not page_errors
    assert "alert" not in driver.dialog_types
