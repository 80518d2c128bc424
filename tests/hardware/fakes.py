"""Stand-ins for accelerators: NVML as a C library, and npu-smi as a script."""

import os
import subprocess
from pathlib import Path

GIB = 2**30
WORKING_GPU = {
    "busy": 90,
    "used": 60 * GIB,
    "total": 80 * GIB,
    "power": 612_500,
    "limit": 700_000,
    "heat": 66,
    "clock": 1980,
    "memory_clock": 2619,
    "reasons": 0x4,
    "corrected": 7,
    "uncorrected": 0,
    "field138": 1000,
    "field139": 2000,
    "field38": 1,
    "field45": 2,
    "field52": 0,
    "field59": 0,
}
NPU_HEADER = """\
+--------------------------------------------------------------------------------+
| npu-smi 24.1.0           Version: 24.1.0                                       |
+--------------+--------------+--------------------------------------------------+
| NPU   Name   | Health       | Power(W)  Temp(C)          Hugepages-Usage(page) |
| Chip {:7} | Bus-Id       | AICore(%) Memory-Usage(MB) HBM-Usage(MB)         |
+==============+==============+==================================================+
"""


def npu_table(*chips, second_id=""):
    """A chip is its six cells, with a bar between each two."""
    rows = ["| {} | {} | {} |\n| {} | {} | {} |  \n+----+\n".format(*chip.split("|")) for chip in chips]
    return NPU_HEADER.format(second_id) + "".join(rows)


class Accelerators:
    """`environment` shows them to a process."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        source = Path(__file__).with_name("fake_nvml.c")
        subprocess.run(["cc", "-shared", "-fPIC", "-o", folder / "libnvidia-ml.so.1", source], check=True)
        self.environment = {
            "FAKE_NVML": str(folder),
            "LD_LIBRARY_PATH": str(folder),
            "PATH": f"{folder}{os.pathsep}{os.environ['PATH']}",
        }

    def set_gpu(self, index, **values):
        (self.folder / str(index)).mkdir(exist_ok=True)
        for name, value in values.items():
            self._write(f"{index}/{name}", str(value))

    def set_npu_smi(self, output, before=""):
        self._write("table", output)
        self._write("npu-smi", f"#!/bin/sh\n{before}\ncat {self.folder}/table\n")

    def _write(self, name, text):
        draft = self.folder / "draft"
        draft.write_text(text)
        draft.chmod(0o755)
        draft.replace(self.folder / name)
