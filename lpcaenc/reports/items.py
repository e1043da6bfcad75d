"""What a section of a report is made of."""

import pandas as pd
from matplotlib.figure import Figure

#: A caption, and a figure or a table.
type Item = tuple[str, Figure | pd.DataFrame]


def captioned(caption: str, group: str) -> str:
    return f"{caption} ({group})" if group else caption
