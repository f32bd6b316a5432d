import atexit
import gc
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import pytest

from cseval import cli
from cseval.bank import sets
from cseval.inference import client
from cseval.quality.overlap import search
from cseval.utils import plugins
from tests.support.mock_server import MockServer

# As in the command. With torch loaded, a full collection takes a second.
gc.set_threshold(200_000, 20, 100)
atexit.register(cli._skip_final_collection)
# A shell's background job ignores SIGINT, and so would the commands that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)
# torch's `backward` fails once a process has had a subinterpreter. `run_cli` still uses them.
search.InterpreterPoolExecutor = ThreadPoolExecutor
# It takes time linear in the number of frozen objects, and each load of a local model calls it.
gc.get_freeze_count = lambda: 1

SETTINGS = ("OPENAI_", "ANTHROPIC_", "OLLAMA_", "CSEVAL_")
# The headless shell is the same engine, and takes a third less CPU time.
BROWSER_COMMANDS = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
# An emulated GPU, the toolbar and new renderers take more CPU time than the tested pages.
BROWSER_ECONOMY_FLAGS = (
    *("--disable-gpu", "--in-process-gpu", "--kiosk", "--animation-duration-scale=0"),
    *("--disable-site-isolation-trials", "--process-per-site", "--disable-smooth-scrolling"),
    "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,SpareRendererForSitePerProcess,"
    "InitialWebUI,WebUIReloadButton,RenderDocument,ProactivelySwapBrowsingInstance,BackForwardCache,"
    # This list replaces Playwright's, which needs these.
    "AvoidUnnecessaryBeforeUnloadCheckSync,DestroyProfileOnBrowserClose,HttpsUpgrades,PaintHolding,"
    "LensOverlay,MediaRouter,OptimizationHints,AimEnabled",
)


def cache_questions(loader):
    """Questions are immutable, so each caller needs only a list of its own."""
    cached_loader = cache(loader)
    return lambda *arguments: list(cached_loader(*arguments))


sets.load_written_questions = cache_questions(sets.load_written_questions)
sets.load_full_questions = cache_questions(sets.load_full_questions)


@pytest.fixture
def tmp_path(tmp_path_factory):
    """pytest's own fixture lists all the earlier directories for each new one."""
    return Path(tempfile.mkdtemp(dir=tmp_path_factory.getbasetemp()))


@pytest.fixture(autouse=True)
def isolate_test(tmp_path, tmp_path_factory, monkeypatch):
    """Each test has its own folder, and none of the developer's keys or addresses."""
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith(SETTINGS)]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("CSEVAL_CACHE", str(tmp_path_factory.getbasetemp() / "cache"))
    monkeypatch.setattr(client, "_INITIAL_BACKOFF_SECONDS", 0.002)


@pytest.fixture
def serve():
    servers = []

    def start(script="B"):
        servers.append(MockServer(script if callable(script) else lambda call: script))
        return servers[-1]

    yield start
    for server in servers:
        server.stop()


@pytest.fixture(scope="session")
def browser():
    """Headless Chromium. Playwright keeps an event loop running for as long as this lives."""
    from playwright.sync_api import sync_playwright

    if (path := next(filter(None, map(shutil.which, BROWSER_COMMANDS)), None)) is None:
        pytest.skip("Chromium is not on the PATH.")
    with sync_playwright() as driver:
        # No name resolves, so neither a page nor the browser can reach beyond loopback.
        offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"
        arguments = ["--disable-quic", offline, *BROWSER_ECONOMY_FLAGS]
        yield driver.chromium.launch(executable_path=path, args=arguments)


@pytest.fixture(scope="module")
def module_page(browser):
    """One tab for a module, since starting a renderer costs more than most tests."""
    with browser.new_context() as context:
        context.set_default_timeout(20_000)
        yield context.new_page()


@pytest.fixture
def page(module_page):
    """A tab whose test fails if a script does, or if anything opens a dialog."""
    errors = []

    def record_dialog(dialog):
        errors.append(dialog.message)
        dialog.dismiss()

    listeners = {"pageerror": lambda error: errors.append(error), "dialog": record_dialog}
    module_page.goto("about:blank")
    for event, listener in listeners.items():
        module_page.on(event, listener)
    module_page.context.clear_cookies()
    module_page.set_viewport_size({"width": 1280, "height": 720})
    module_page.emulate_media(media="null", color_scheme="light")
    yield module_page
    for event, listener in listeners.items():
        module_page.remove_listener(event, listener)
    assert not errors


@pytest.fixture(scope="session")
def plugin_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("plugin")
    source = Path(__file__).parents[1] / "examples" / "plugin"
    options = ["--quiet", "--no-index", "--no-deps", "--no-build-isolation", "--target", directory]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, source], check=True)
    return directory


@pytest.fixture
def example_plugin(plugin_directory, monkeypatch):
    """The example package is installed, for this process and its children."""
    monkeypatch.syspath_prepend(plugin_directory)
    monkeypatch.setenv("PYTHONPATH", str(plugin_directory), prepend=os.pathsep)
    # Caches of the test's own, so that later tests do not see the plug-ins.
    monkeypatch.setattr(
        plugins, "_scan_entry_points", cache(plugins._scan_entry_points.__wrapped__)
    )


def pytest_collection_modifyitems(items):
    """Browser tests go last, since `asyncio.run` fails beside Playwright's event loop."""
    browser_modules = {item.path for item in items if "browser" in item.fixturenames}
    items.sort(key=lambda item: item.path in browser_modules)
    gc.freeze()
