import gzip

import pytest


@pytest.fixture
def write(tmp_path):
    def write_file(name, text):
        content = text if isinstance(text, bytes) else text.encode()
        (tmp_path / name).parent.mkdir(exist_ok=True, parents=True)
        (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
        return tmp_path / name

    return write_file


@pytest.fixture
def write_tu(write):
    def write_folder(folder, **files):
        return [write(f"{folder}/T_{name}.txt", text) for name, text in files.items()][-1].parent

    return write_folder
