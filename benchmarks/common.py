"""Data sets and table printing for the benchmarks."""

import argparse
import platform
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd

HOW_TO_GET_THE_DATA = """\
The data folder holds gzipped CSV files, each with a header and with the class in a last
column named "label". The sets are public, from the UCI Machine Learning Repository
(https://archive.ics.uci.edu), and their labels are the work of their donors:

  satellite-train.csv.gz, satellite-test.csv.gz   Statlog (Landsat Satellite), as split
  occupancy-train.csv.gz, occupancy-test.csv.gz   Occupancy Detection, less the date: the
                                                  8,143 training and 2,665 test rows
  letter.csv.gz      Letter Recognition
  pendigits.csv.gz   Pen-Based Recognition of Handwritten Digits, both parts
  vowel.csv.gz       Connectionist Bench (Vowel Recognition), with split, speaker and sex
                     as the first three columns
  segment.csv.gz     Image Segmentation, both parts
  vehicle.csv.gz     Statlog (Vehicle Silhouettes)

The published figures use the KEEL repository's copies of the last five. To convert a
download: frame.rename(columns={target: "label"}).to_csv("letter.csv.gz", index=False)

Three more files have the same form:

  gesture.csv.gz    Gesture Phase Segmentation (UCI; Madeo, Lima and Peres, 2013): the raw
                    recording c1, with 1,111 rows and 19 features, the timestamp included
  activity.csv.gz   Activity Recognition from Multisensor data fusion, AReM (UCI; Palumbo
                    and others, 2016): 6,750 rows drawn at random, with the six signal
                    features, and the seven activities as classes
  columbia.csv.gz   COIL-100 (Nene, Nayar and Murase, 1996), from Columbia University, for
                    non-commercial research only: all 72 views of objects 1, 2, 4, 5, 7,
                    10, 14, 19, 28, 31, 33, 35, 37, 46 and 47, as 97 principal components
                    of the grey images in [0, 1], fitted on all 1,080 rows

Saved outputs are in outputs/*.npz, whose sources the manual's page "Accuracy" names. Each
holds y, the true classes from 0, and either probas, of shape (n_members, n_samples,
n_classes), or labels, of shape (n_members, n_samples) with -1 for no answer. The api_*
files also hold cost, each member's price.
"""


def make_parser(description):
    parser = argparse.ArgumentParser(
        description=description,
        epilog=HOW_TO_GET_THE_DATA,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("data", type=Path, help="the data folder, described below")
    return parser


def read(folder, name):
    """Return X and y of one file."""
    path = Path(folder) / f"{name}.csv.gz"
    if not path.exists():
        raise SystemExit(f"{path} is missing.\n\n{HOW_TO_GET_THE_DATA}")
    frame = pd.read_csv(path)
    X = frame.drop(columns="label").to_numpy(float)
    # Vowel's first three columns identify the recording. They are not measurements.
    return X[:, 3:] if name == "vowel" else X, pd.factorize(frame["label"], sort=True)[0]


def read_whole(folder, name):
    """Return X and y of a set, joining its two files if it comes split."""
    if name not in ("satellite", "occupancy"):
        return read(folder, name)
    parts = [read(folder, f"{name}-{part}") for part in ("train", "test")]
    return tuple(np.concatenate(arrays) for arrays in zip(*parts, strict=True))


def print_environment():
    packages = ("scikit-learn", "numpy", "scipy", "numba")
    versions = ", ".join(f"{name} {version(name)}" for name in packages)
    print(f"Python {platform.python_version()} on {platform.machine()}; {versions}")


def print_table(title, frame, digits=3):
    print(f"\n{title}\n{frame.round(digits).to_string()}", flush=True)
