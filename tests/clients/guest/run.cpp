// Usage: run APPLICATION OUTPUT
// Runs an application's folder through XRT, and saves its last buffer or prints how the command failed.

#include <filesystem>
#include <fstream>
#include <iostream>
#include <vector>

#include <xrt/experimental/xrt_xclbin.h>
#include <xrt/xrt_bo.h>
#include <xrt/xrt_device.h>
#include <xrt/xrt_hw_context.h>
#include <xrt/xrt_kernel.h>

namespace fs = std::filesystem;

static xrt::bo upload(const xrt::device &device, const fs::path &path, xrt::bo::flags flags, int group) {
    xrt::bo buffer(device, fs::file_size(path), flags, group);
    std::ifstream(path, std::ios::binary).read(buffer.map<char *>(), buffer.size());
    buffer.sync(XCL_BO_SYNC_BO_TO_DEVICE);
    return buffer;
}

int main(int, char **arguments) {
    const fs::path folder = arguments[1];
    xrt::device device(0);
    const xrt::xclbin xclbin((folder / "app.xclbin").string());
    const xrt::hw_context context(device, device.register_xclbin(xclbin));
    const auto declaration = xclbin.get_kernels().back();
    const xrt::kernel kernel(context, declaration.get_name());

    xrt::run run(kernel);
    int next = 0;
    if (declaration.get_arg(0).get_name() == "opcode") run.set_arg(next++, uint64_t{3});
    auto code = upload(device, folder / "code.bin", xrt::bo::flags::cacheable, kernel.group_id(next));
    run.set_arg(next++, code);
    run.set_arg(next++, uint64_t{code.size() / 4});
    std::vector<xrt::bo> buffers;
    for (fs::path path; fs::exists(path = folder / (std::to_string(buffers.size()) + ".bin")); next++) {
        buffers.push_back(upload(device, path, xrt::bo::flags::host_only, kernel.group_id(next)));
        run.set_arg(next, buffers.back());
    }

    run.start();
    if (const auto state = run.wait(); state != ERT_CMD_STATE_COMPLETED) {
        std::cout << (state == ERT_CMD_STATE_ERROR ? "error" : state == ERT_CMD_STATE_TIMEOUT ? "timeout" : "lost") << "\n";
        return 1;
    }
    buffers.back().sync(XCL_BO_SYNC_BO_FROM_DEVICE);
    std::ofstream(arguments[2], std::ios::binary).write(buffers.back().map<char *>(), buffers.back().size());
}
