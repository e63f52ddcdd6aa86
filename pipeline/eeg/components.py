"""The six ERP components of Frank et al. (2015) as mean amplitudes, for any cap."""

from typing import Any

import numpy as np

from brainsweep.pipeline.eeg.channels import positions, standard_positions

REACH = 0.025  # metres from a region's site within which a channel counts
# Each one's window in ms, and the 10-10 sites nearest to its sensors on their cap.
REGIONS = {
    "ELAN": (125, 175, "Fz AF3 AF4 F5 F6 F7 F8"),
    "LAN": (300, 400, "Fz AF3 F5 F7 FC3 FT7"),
    "N400": (300, 500, "Cz Pz C5 C6 CP5 CP6 P3 P4 P7 P8 O1 O2"),
    "EPNP": (400, 600, "Fpz Fp1 Fp2 F7 F8"),
    "P600": (500, 700, "Cz Pz C5 C6 CP3 CP4 CP5 CP6 P3 P4 P7 P8 O1 O2 T7 T8 TP7 TP8"),
    "PNP": (600, 700, "Cz Fz AF3 AF4 F5 F6 FC3 FC4 C5 C6"),
}


def mean_amplitudes(epochs: Any) -> dict[str, dict[str, Any]]:
    """The channels, and the µV per epoch, of each component that the epochs cover."""
    by_name, ms, found = standard_positions(epochs.ch_names), (epochs.times * 1000).round(3), {}
    places = np.where(np.isnan(by_name), positions(epochs.info), by_name)
    good = ~np.isin(epochs.ch_names, epochs.info["bads"])
    for name, (start, stop, sites) in REGIONS.items():
        distances = np.linalg.norm(places[:, None] - standard_positions(sites.split()), axis=2)
        channels = np.flatnonzero((distances < REACH).any(axis=1) & good)
        if channels.size and ms[0] <= start and stop <= ms[-1]:
            part = epochs.get_data(copy=False)[:, :, (start <= ms) & (ms < stop)][:, channels]
            names = [epochs.ch_names[index] for index in channels]
            found[name] = {"channels": names, "values": (part.mean(axis=(1, 2)) * 1e6).tolist()}
    return found
