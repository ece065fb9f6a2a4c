"""Usage: client.py FOLDER OUTPUT

Runs an application through pyxrt, as mlir-aie's Python host code does, and saves its last buffer.
"""

import sys
from pathlib import Path

import numpy as np
import pyxrt

TRANSACTION_OPCODE = 3


def main(folder: Path, output: Path) -> None:
    device = pyxrt.device(0)
    xclbin = pyxrt.xclbin(str(folder / "app.xclbin"))
    device.register_xclbin(xclbin)
    context = pyxrt.hw_context(device, xclbin.get_uuid())
    # Riallto's overlays list a kernel that is not theirs, and their own takes no opcode.
    names = [kernel.get_name() for kernel in xclbin.get_kernels()]
    opcode = [] if "vadd" in names else [TRANSACTION_OPCODE]
    kernel = pyxrt.kernel(context, next(name for name in names if name != "vadd"))

    def load(path: Path, flags: pyxrt.bo.flags, argument: int) -> pyxrt.bo:
        data = np.fromfile(path, np.uint8)
        buffer = pyxrt.bo(device, data.size, flags, kernel.group_id(len(opcode) + argument))
        buffer.write(data, 0)
        buffer.sync(pyxrt.xclBOSyncDirection.XCL_BO_SYNC_BO_TO_DEVICE)
        return buffer

    code = load(folder / "code.bin", pyxrt.bo.cacheable, 0)
    files = sorted(folder.glob("[0-9].bin"))
    buffers = [load(path, pyxrt.bo.host_only, 2 + index) for index, path in enumerate(files)]
    state = kernel(*opcode, code, code.size() // 4, *buffers).wait()
    if state != pyxrt.ert_cmd_state.ERT_CMD_STATE_COMPLETED:
        sys.exit(f"error: the run ended as {state}")
    buffers[-1].sync(pyxrt.xclBOSyncDirection.XCL_BO_SYNC_BO_FROM_DEVICE)
    output.write_bytes(buffers[-1].map())


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
