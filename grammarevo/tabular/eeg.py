"""From raw EEG recordings with cues to a table of band powers, for the `intention` problem."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from grammarevo.errors import InputError, one_of, require
from grammarevo.programs.arrays import Floats

BANDS = {"mu": (8.0, 13.0), "beta": (13.0, 30.0)}
NEIGHBOURS = {
    "C3": ("FC3", "CP3", "C1", "C5"),
    "Cz": ("FCz", "CPz", "C1", "C2"),
    "C4": ("FC4", "CP4", "C2", "C6"),
    "CPz": ("Cz", "Pz", "CP1", "CP2"),
}
"""Channels over the motor cortex, each with the four around it in the 10-10 system."""
FEATURES = (
    *((channel, band) for band in BANDS for channel in ("C3", "Cz", "C4")),
    ("CPz", "mu"),
)
SEGMENT = 1.0  # seconds


def band_power_table(
    recordings: Any,
    labels: Mapping[str, Any],
    *,
    window: tuple[float, float] = (0.5, 4.0),
    features: Sequence[tuple[str, str]] = FEATURES,
    bands: Mapping[str, tuple[float, float]] = BANDS,
    neighbours: Mapping[str, Sequence[str]] = NEIGHBOURS,
) -> Any:
    """A pandas DataFrame with a row for each cue: its features, its `label`, and its `run`.

    `recordings` are files that MNE reads, or MNE `Raw` objects. `labels` maps the names of the
    wanted annotations to classes. A feature is a channel and a band: the log of its mean Welch
    power in that band, in µV²/Hz, over `window` seconds after the cue, once the mean of the
    channel's `neighbours` is taken away. Each row depends on its own trial alone.
    """
    pandas = require("pandas", "eeg")
    if window[1] - window[0] < SEGMENT:
        raise InputError(f"The window must last {SEGMENT:g} s or more, unlike {window}.")
    columns = [f"{channel}_{one_of('A band', band, bands)}".lower() for channel, band in features]
    tables = []
    single = isinstance(recordings, str | PathLike) or hasattr(recordings, "annotations")
    for number, recording in enumerate([recordings] if single else recordings, 1):
        is_file = isinstance(recording, str | PathLike)
        try:
            raw = _read(recording) if is_file else recording
            trials, cues = _trials(raw, labels, window)
            powers = [
                _log_power(trials, channel, neighbours.get(channel, ()), bands[band])
                for channel, band in features
            ]
        except InputError as error:
            raise InputError(
                f"{recording if is_file else f'Recording {number}'}: {error}"
            ) from None
        table = pandas.DataFrame(np.transpose(powers), columns=columns)
        tables.append(table.assign(label=[labels[cue] for cue in cues], run=number))
    if not tables:
        raise InputError("There are no recordings.")
    return pandas.concat(tables, ignore_index=True)


def _read(path: str | PathLike[str]) -> Any:
    mne = require("mne", "eeg")
    if not Path(path).exists():
        raise InputError("there is no such file.")
    try:
        return mne.io.read_raw(path, verbose="warning")
    except (OSError, ValueError, RuntimeError, IndexError) as error:
        raise InputError(f"MNE can't read it: {error}") from None


def _trials(
    raw: Any, labels: Mapping[str, Any], window: tuple[float, float]
) -> tuple[Any, list[str]]:
    """The wanted cues' epochs, and their names. MNE drops those past the end or marked BAD."""
    mne, present = require("mne", "eeg"), sorted(set(map(str, raw.annotations.description)))
    wanted = [name for name in present if name in labels]
    if not wanted:
        raise InputError(
            f"it has no annotation called {' or '.join(map(repr, labels))}. "
            f"Its own are: {', '.join(present[:20]) or 'none'}."
        )
    codes = {name: code for code, name in enumerate(wanted, 1)}
    events, _ = mne.events_from_annotations(raw, codes, regexp=None, verbose="error")
    if len(np.unique(events[:, 0])) < len(events):
        raise InputError("two of its cues come at the same moment. Keep one of them in labels.")
    start, stop = window[0], window[1] - 1 / raw.info["sfreq"]
    trials = mne.Epochs(
        raw, events, tmin=start, tmax=stop, baseline=None, preload=True, verbose="error"
    )
    if not len(trials):
        raise InputError(f"none of its cues is followed by a whole window, {window} s.")
    return trials, [wanted[code - 1] for code in trials.events[:, 2]]


def _log_power(
    trials: Any, channel: str, around: Sequence[str], band: tuple[float, float]
) -> Floats:
    # PhysioNet pads its channels' names with dots, and writes FC3 as Fc3.
    known = {name.strip(". ").upper(): name for name in trials.ch_names}
    picks = [known[one_of("A channel", name.upper(), known)] for name in (channel, *around)]
    signals, rate = trials.get_data(picks) * 1e6, trials.info["sfreq"]
    if not 0 <= band[0] <= band[1] - 1 / SEGMENT or band[1] > rate / 2:
        raise InputError(
            f"a band must be 1 Hz wide and within 0 to {rate / 2:g} Hz, unlike {band}."
        )
    signal = signals[:, 0] - signals[:, 1:].mean(axis=1) if around else signals[:, 0]
    length = round(SEGMENT * rate)
    power, hertz = require("mne", "eeg").time_frequency.psd_array_welch(
        signal, rate, *band, n_fft=length, n_overlap=length // 2, window="hann", verbose="error"
    )
    mean = power[:, hertz < band[1]].mean(axis=1)  # an edge that two bands share is the upper's
    if not (mean > 0).all():
        raise InputError(f"channel {channel} is flat or has gaps, so it has no log power.")
    return np.log(mean)
