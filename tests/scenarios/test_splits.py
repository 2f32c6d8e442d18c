import functools
import http.server
import shutil
import threading

import pytest

from simharness.scenarios.errors import DataError
from simharness.scenarios.navsim import split_download
from simharness.scenarios.navsim.split_files import find_split, read_split


def parsed(tmp_path, text, encoding="utf-8"):
    (tmp_path / "mine.yaml").write_text(text, encoding, newline="")
    return read_split(tmp_path / "mine.yaml")


def test_the_real_splits_have_their_published_sizes(shared):
    navtest, navhard = (read_split(shared / f"published/splits/{n}.yaml") for n in ("navtest", "navhard_two_stage"))
    assert (len(navtest.tokens), navtest.synthetic_tokens, navtest.future_frames) == (12_146, frozenset(), 10)
    assert (len(navhard.tokens), len(navhard.synthetic_tokens), len(navhard.groups)) == (450, 5_462, 225)
    assert {token for group in navhard.groups for token in group.tokens} == navhard.tokens | navhard.synthetic_tokens


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_tokens_that_look_like_numbers_stay_text(tmp_path, encoding):
    split = parsed(tmp_path, "tokens:\r\n- 1234e56789012345\r\n- 0012345670123456\r\n- ' abc '\r\n", encoding)
    assert split.tokens == {"1234e56789012345", "0012345670123456", "abc"}


def test_the_defaults_are_the_devkits(tmp_path):
    split = parsed(tmp_path, "frame_interval: null\nmax_scenes:\n")
    assert (split.future_frames, split.frame_interval, split.needs_route, split.tokens) == (10, 14, True, None)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not a NAVSIM split"),
        ("token:\n- a", "Did you mean `tokens`"),
        ("tokens: a, b", "`tokens` must be a list"),
        ("tokens:\n- a\ntokens:\n- b", "`tokens` is there twice"),
        ("frame_interval: 0", "whole number from 1"),
        ("num_history_frames: 2", "whole number from 4"),
        ("has_route: maybe", "true or false"),
        ("tokens:\n\t- a", "not valid YAML"),
        ("data_split: test", "names no scene filter"),
        ("defaults:\n- scene_filter: gone", "gone.yaml"),
        ("scene_filter: {tokens: [a]}\nreactive_all_mapping: [[a, b]]", "reactive_all_mapping"),
    ],
)
def test_a_faulty_split_is_refused_with_the_cause(tmp_path, text, cause):
    with pytest.raises(DataError, match=cause):
        parsed(tmp_path, text)


@pytest.fixture
def server(shared, tmp_path, monkeypatch):
    """Serves a copy of the real split files on the loopback interface, and lists the requests."""
    folder, requests = (
        shutil.copytree(shared / "published/splits", tmp_path / "served", copy_function=shutil.copyfile),
        [],
    )

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

    with http.server.HTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=folder)) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setattr(split_download, "SOURCE_URL", f"http://127.0.0.1:{running.server_port}/")
        monkeypatch.setenv("SIMHARNESS_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        running.folder, running.requests = folder, requests
        yield running
        running.shutdown()


@pytest.mark.parametrize(("name", "tokens"), [("navtest", 12_146), ("navhard", 450), ("warmup", 16), ("navmini", 396)])
def test_a_named_split_is_downloaded_once(server, tmp_path, name, tokens):
    for _ in range(2):
        assert len(read_split(find_split(name, tmp_path)).tokens) == tokens
    assert len(server.requests) == 2


def test_a_download_with_a_wrong_checksum_is_not_kept(server, tmp_path):
    (server.folder / "navtest.yaml").write_text("tokens: [a]")
    with pytest.raises(DataError, match="SHA256"):
        find_split("navtest", tmp_path)
    assert not list((tmp_path / "cache").rglob("*.yaml"))


def test_offline_the_error_says_which_files_to_put_where(server, tmp_path):
    server.shutdown()
    server.server_close()
    with pytest.raises(DataError, match="NAVSIM_DEVKIT_ROOT") as refusal:
        find_split("navtest", tmp_path)
    lines = str(refusal.value).splitlines()[-4:]
    for address, place in zip(lines[::2], lines[1::2]):
        shutil.copy(server.folder / address.strip().removeprefix(split_download.SOURCE_URL), place.split(" as ")[1])
    assert len(read_split(find_split("navtest", tmp_path)).tokens) == 12_146


def test_the_devkits_checkout_is_preferred_to_a_download(server, tmp_path, monkeypatch):
    shutil.copytree(server.folder, tmp_path / "devkit" / split_download.SPLITS_IN_DEVKIT)
    monkeypatch.setenv("NAVSIM_DEVKIT_ROOT", str(tmp_path / "devkit"))
    assert len(read_split(find_split("navhard", tmp_path)).groups) == 225
    assert server.requests == []


def test_an_unknown_name_lists_the_known_ones(data):
    with pytest.raises(DataError, match=r"few, .*navhard"):
        find_split("navtset", data)
