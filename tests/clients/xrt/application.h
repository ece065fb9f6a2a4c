// An application's folder, loaded as the test programs of mlir-aie load theirs.
#pragma once

#include <xrt/experimental/xrt_kernel.h>
#include <xrt/xrt_bo.h>
#include <xrt/xrt_device.h>
#include <xrt/xrt_hw_context.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <stdexcept>
#include <string>
#include <vector>

using Bytes = std::vector<char>;
using Path = std::filesystem::path;

inline void require(bool holds, const std::string &what) {
  if (!holds) throw std::runtime_error("expected that " + what);
}

inline Bytes read_file(const Path &path) {
  Bytes bytes(std::filesystem::file_size(path));
  std::ifstream(path, std::ios::binary).read(bytes.data(), bytes.size());
  return bytes;
}

inline xrt::bo filled(xrt::bo buffer, const Bytes &bytes) {
  std::memcpy(buffer.map<char *>(), bytes.data(), bytes.size());
  buffer.sync(XCL_BO_SYNC_BO_TO_DEVICE);
  return buffer;
}

inline Bytes contents(xrt::bo buffer) {
  buffer.sync(XCL_BO_SYNC_BO_FROM_DEVICE);
  return Bytes(buffer.map<char *>(), buffer.map<char *>() + buffer.size());
}

struct Application {
  Path folder;
  xrt::device device{0};
  xrt::hw_context context;
  std::string name;
  xrt::kernel kernel;
  // Riallto's kernels take no opcode.
  bool has_opcode = false;
  xrt::bo code;
  std::vector<Bytes> initial;
  std::vector<xrt::bo> buffers;

  explicit Application(const Path &folder) : folder(folder) {
    xrt::xclbin xclbin((folder / "app.xclbin").string());
    for (auto &candidate : xclbin.get_kernels()) {
      auto first = candidate.get_arg(0).get_name();
      if (first != "opcode" && first != "instr") continue;
      name = candidate.get_name();
      has_opcode = first == "opcode";
    }
    device.register_xclbin(xclbin);
    context = xrt::hw_context(device, xclbin.get_uuid());
    kernel = xrt::kernel(context, name);

    auto words = read_file(folder / "code.bin");
    code = filled(xrt::bo(device, words.size(), XCL_BO_FLAGS_CACHEABLE, kernel.group_id(has_opcode)), words);
    for (Path file; exists(file = folder / (std::to_string(initial.size()) + ".bin"));) {
      initial.push_back(read_file(file));
      auto index = buffers.size();
      buffers.push_back(filled(xrt::bo(device, initial[index].size(), XRT_BO_FLAGS_HOST_ONLY, group(index)), initial[index]));
    }
  }

  int argument(size_t buffer) const { return has_opcode + 2 + buffer; }
  int group(size_t buffer) const { return kernel.group_id(argument(buffer)); }
  unsigned words() const { return code.size() / 4; }

  xrt::run record() const {
    xrt::run run(kernel);
    if (has_opcode) run.set_arg(0, 3u);
    run.set_arg(has_opcode, code);
    run.set_arg(has_opcode + 1, words());
    for (size_t index = 0; index < buffers.size(); index++) run.set_arg(argument(index), buffers[index]);
    return run;
  }

  xrt::run start() const {
    auto run = record();
    run.start();
    return run;
  }

  Bytes result() const { return contents(buffers.back()); }

  // The result of a run that must complete.
  Bytes finish(const xrt::run &run) const {
    require(run.wait() == ERT_CMD_STATE_COMPLETED, "the run completes");
    return result();
  }

  Bytes run() const { return finish(start()); }

  void forget_result() { filled(buffers.back(), initial.back()); }
};
