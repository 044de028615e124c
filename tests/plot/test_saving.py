"""Files, users' text, and leaving Matplotlib as it was."""

import io
import os
import subprocess
import sys
from xml.etree import ElementTree

import matplotlib
import pytest
from matplotlib.figure import Figure

import entromix as em

NAMES = ["_private", r"$\broken{$", "$5 or $6", "<b>&"]
MIXTURE = em.Mixture.gaussian([0, 1, 2, 3], std=1)
FOUND = [em.Estimate(1.0, 0.1, 0.0, 2.0, "nat", "sampling", True)] * 2
ROWS = [
    {"epoch": epoch, "layer": name, "input": 1, "label": 1, "unit": "nat"}
    for epoch in NAMES[1:3]
    for name in NAMES
]


def overlaid():
    ax = None
    for name in NAMES:
        ax = em.plot.sweep([1, 2], FOUND, ax, label=name, against=NAMES[1], quantity=NAMES[1])
    return ax


def written_text(ax):
    """The strings in the SVG, where mathtext would come out as separate glyphs."""
    stream = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(stream, format="svg")
    return {node.text for node in ElementTree.fromstring(stream.getvalue()).iter()}


@pytest.mark.parametrize(
    "draw",
    [
        lambda: em.plot.mixture(MIXTURE, names=NAMES, coordinates=[NAMES[1]]),
        lambda: em.plot.confusion(MIXTURE, names=NAMES),
        lambda: em.plot.information_plane(ROWS),
        lambda: em.plot.training_curves(ROWS),
        lambda: em.plot.training_curves(ROWS[:4]),
        overlaid,
    ],
)
def test_names_stay_text_and_settings_stay_put(draw):
    matplotlib.pyplot.get_backend()
    before = dict(matplotlib.rcParams)
    assert written_text(draw()) >= set(NAMES)
    assert dict(matplotlib.rcParams) == before


def test_names_bypass_tex():
    with matplotlib.rc_context({"text.usetex": True}):
        ax = em.plot.training_curves(ROWS[:4])
        texts = [*ax.get_legend().get_texts(), *ax.get_xticklabels()]
    assert not any(text.get_usetex() for text in texts)


def test_control_codes_and_long_names_do_not_spoil_the_picture():
    ax = em.plot.confusion(MIXTURE, names=["a\x00\n", "b" * 5000, "c", "d"])
    assert written_text(ax) >= {r"a\x00\n", "b" * 23 + "…" + "b" * 24}


@pytest.mark.parametrize(
    ("name", "start"), [("a.PNG", b"\x89PNG"), ("a.pdf", b"%PDF"), ("a.b.svg", b"<?xml")]
)
def test_the_ending_gives_the_format(tmp_path, name, start):
    figure = Figure()
    for picture in figure, figure.subplots(1, 2), figure.subfigures(2)[0].subplots():
        em.plot.save(picture, tmp_path / name, dpi=20)
        assert (tmp_path / name).read_bytes().startswith(start)
        (tmp_path / name).unlink()


@pytest.mark.parametrize(
    ("picture", "name", "message"),
    [
        (Figure(), "a.docx", r"a.docx: unknown picture format.*\.png"),
        (Figure(), "png", "unknown picture format"),
        (Figure(), "missing/a.png", "cannot write"),
        (None, "a.png", "picture must be"),
    ],
)
def test_a_refusal_writes_nothing(tmp_path, picture, name, message):
    with pytest.raises(ValueError, match=message):
        em.plot.save(picture, tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_a_failed_drawing_keeps_the_old_file(tmp_path):
    path, figure = tmp_path / "a.svg", Figure()
    path.write_text("old")
    figure.suptitle(NAMES[1])
    with pytest.raises(ValueError, match="broken"):
        em.plot.save(figure, path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_no_display_is_needed(tmp_path):
    hidden = "DISPLAY", "WAYLAND_DISPLAY", "MPLBACKEND"
    environment = {key: value for key, value in os.environ.items() if key not in hidden}
    code = "import entromix as em; em.plot.save(em.plot.overview(em.smooth([0, 2], 1)), 'a.png')"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=environment, check=True)
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
