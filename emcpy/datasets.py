"""Published data sets, fetched from their authors' repositories on first use."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from emcpy.data.cells import as_labels
from emcpy.data.files import read_r
from emcpy.errors import DataError, suggestion

_HOST = "https://raw.githubusercontent.com"


@dataclass(frozen=True)
class Dataset:
    """Where a data set is published, and on what terms.

    Attributes:
        citation: The study to cite.
        licence: The licence of the repository that holds the file.
        repository: That repository, on GitHub.
        commit: The version that is fetched.
        path: The file's place in the repository.
        sha256: The file's checksum.
        tidy: Reads the file as trials.
    """

    citation: str
    licence: str
    repository: str
    commit: str
    path: str
    sha256: str
    tidy: Callable[[Path], pd.DataFrame]

    @property
    def url(self) -> str:
        """The address of the file."""
        return f"{_HOST}/{self.repository}/{self.commit}/{self.path}"


def names() -> list[str]:
    """The names that `load` takes."""
    return list(_DATASETS)


def load(name: str) -> pd.DataFrame:
    """Load a published data set as trials.

    The authors' file is taken from the folder that the environment variable `EMCPY_DATA_DIR`
    names, if it is there. Otherwise it is downloaded once and cached. Its checksum is verified
    either way.

    Args:
        name: One of `names()`.

    Returns:
        Every trial in the file, with `subjects`, `R`, `rt` in seconds and the study's factors.
        `attrs` holds the `"citation"`, `"licence"` and `"source"`.

    Raises:
        DataError: The name is unknown, or the file is altered or cannot be downloaded.
    """
    if name not in _DATASETS:
        raise DataError(f"There is no data set {name!r}. {suggestion(name, _DATASETS)}")
    dataset = _DATASETS[name]
    trials = dataset.tidy(_fetch(dataset)).reset_index(drop=True)
    trials["subjects"] = as_labels(trials["subjects"])
    trials.attrs = {"citation": dataset.citation, "licence": dataset.licence, "source": dataset.url}
    return trials


def _fetch(dataset: Dataset) -> Path:
    import pooch

    file = Path(dataset.path).name
    folder = os.environ.get("EMCPY_DATA_DIR")
    if folder and (local := Path(folder, file).expanduser()).is_file():
        if pooch.file_hash(local) != dataset.sha256:
            raise DataError(f"{local} differs from the authors' file. Replace it: {dataset.url}")
        return local
    cache = pooch.os_cache("emcpy")
    try:
        return Path(pooch.retrieve(dataset.url, f"sha256:{dataset.sha256}", file, cache))
    # pooch reports a wrong checksum, as from a network's login page, with a ValueError.
    except (OSError, ValueError) as error:
        place = folder or f"{cache}, or in a folder that EMCPY_DATA_DIR names"
        raise DataError(
            f"Could not download {file}. On a computer that is online, save {dataset.url} "
            f"and put it, under that name, in {place}."
        ) from error


def _forstmann(path: Path) -> pd.DataFrame:
    return read_r(path)["forstmann"]


def _boag(path: Path) -> pd.DataFrame:
    raw = read_r(path)["cleandats"]
    return pd.DataFrame(
        {
            "subjects": raw["s"],
            "session": raw["sess"],
            "block": raw["block"].cat.rename_categories({"one": "1", "two": "2", "three": "3"}),
            "AM": raw["auto"],
            "PM": raw["PM_block"],
            "fail": raw["failtrial"].cat.rename_categories({"nonf": "AC", "fail": "AI"}),
            "S": raw["S"],
            "R": raw["R"],
            "rt": raw["RT"],
            "DOMS": raw["DOMS"],
            "TTMS": raw["TTMS"].astype("int64"),
        }
    )


def _wagenmakers(path: Path) -> pd.DataFrame:
    raw = read_r(path)["speed_acc"].rename(columns={"id": "subjects"}).astype({"censor": bool})
    # A wrong button is no third choice: as a level of R it would get an accumulator.
    return raw.assign(R=raw["response"].cat.set_categories(["word", "nonword"]))


def _cavanagh(path: Path) -> pd.DataFrame:
    raw = pd.read_csv(path, dtype={"stim": "category", "conf": "category"})
    raw = raw.rename(columns={"subj_idx": "subjects", "response": "R"})
    return raw.assign(R=as_labels(raw["R"]))


def _roitman(path: Path) -> pd.DataFrame:
    raw = pd.read_csv(path).rename(columns={"monkey": "subjects"})
    raw = raw.astype({"correct": "int64", "trgchoice": "int64"})
    return raw.assign(R=pd.Categorical.from_codes(raw["correct"], ["error", "correct"]))


_DATASETS = {
    "forstmann2008": Dataset(
        citation="Forstmann, Dutilh, Brown, Neumann, von Cramon, Ridderinkhof & Wagenmakers "
        "(2008). Striatum and pre-SMA facilitate decision-making under time pressure. "
        "Proceedings of the National Academy of Sciences, 105(45), 17538–17542.",
        licence="GPL-3",
        repository="ampl-psych/EMC2",
        commit="beab948d283cfff25139de7f1a2dae11839cfddd",
        path="data/forstmann.rda",
        sha256="46d7116740f74d545b9b3d1ca4c1a73a2303e8db580135e3c0936cb7d96641aa",
        tidy=_forstmann,
    ),
    "boag2025": Dataset(
        citation="Boag, Strickland et al. (2025), github.com/russell-j-boag/Auto-PM. Described "
        "in Strickland et al., An illustrative guide to expressing cognitive theories using "
        "evidence accumulation modelling, doi:10.3758/s13428-026-02970-w.",
        licence="GPL-3",
        repository="russell-j-boag/Auto-PM",
        commit="e5bc53416bf3bf8b57c9d20069aae3e528a4f8b8",
        path="Data/ATC_Auto-PM_clean.RData",
        sha256="6ab66c074ba507c843fc264d2fba1071dc9cd07dfe0317d3983db3a462923381",
        tidy=_boag,
    ),
    "wagenmakers2008": Dataset(
        citation="Wagenmakers, Ratcliff, Gomez & McKoon (2008). A diffusion model account of "
        "criterion shifts in the lexical decision task. Journal of Memory and Language, 58(1), "
        "140–159.",
        licence="GPL-3",
        repository="rtdists/rtdists",
        commit="e2310c80f797151d0cd85da68e8deed13c42eca9",
        path="data/speed_acc.RData",
        sha256="991429ecb0a6711dd32422ee4cff9eb7d3010c9de9434387aa36b8788e573f62",
        tidy=_wagenmakers,
    ),
    "cavanagh2011": Dataset(
        citation="Cavanagh, Wiecki, Cohen, Figueroa, Samanta, Sherman & Frank (2011). "
        "Subthalamic nucleus stimulation reverses mediofrontal influence over decision "
        "threshold. Nature Neuroscience, 14(11), 1462–1467.",
        licence="BSD-2-Clause",
        repository="hddm-devs/hddm",
        commit="19feaa9849619931d306094b48d9803ef9c8d0bd",
        path="hddm/examples/cavanagh_theta_nn.csv",
        sha256="52193c5a6f7a1712369dfa5d6df10007fa49d8b8d501a0cbc4a3c58046314706",
        tidy=_cavanagh,
    ),
    "roitman2002": Dataset(
        citation="Roitman & Shadlen (2002). Response of neurons in the lateral intraparietal "
        "area during a combined visual discrimination reaction time task. Journal of "
        "Neuroscience, 22(21), 9475–9489.",
        licence="MIT",
        repository="mwshinn/PyDDM",
        commit="a1345d1833bd1565e5def8a99bb540b698206b99",
        path="doc/downloads/roitman_rts.csv",
        sha256="7ac2daa16e9631aa189ae146a89f9f29cc6fccd6c0f31b4d5849990a6cebbd4b",
        tidy=_roitman,
    ),
}
