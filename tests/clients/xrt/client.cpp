// Usage: client WAY FOLDER OUTPUT [BROKEN_FOLDER]
// Runs an application in one of the ways that XRT offers, and saves its last buffer.

#include <sys/wait.h>
#include <unistd.h>
#include <xrt/experimental/xrt_elf.h>
#include <xrt/experimental/xrt_ext.h>
#include <xrt/experimental/xrt_module.h>

#include <chrono>
#include <future>
#include <iostream>
#include <list>
#include <map>

#include "application.h"

using namespace std::chrono_literals;

namespace {

constexpr size_t PAGE = 4096;
constexpr int MAX_CONTEXTS = 6;
Path broken_folder;

template <class Work> bool throws(Work work) {
  try {
    work();
    return false;
  } catch (const std::exception &) {
    return true;
  }
}

Bytes call_kernel(Application &app) {
  auto &b = app.buffers;
  if (!app.has_opcode) return app.finish(app.kernel(app.code, app.words(), b[0], b[1]));
  if (b.size() == 2) return app.finish(app.kernel(3u, app.code, app.words(), b[0], b[1]));
  return app.finish(app.kernel(3u, app.code, app.words(), b[0], b[1], b[2]));
}

Bytes run_twice(Application &app) {
  auto run = app.start();
  run.wait2();
  app.forget_result();
  run.start();
  return app.finish(run);
}

// Each run has an output of its own, so none can be left out.
Bytes run_list(Application &app, int length) {
  xrt::runlist list(app.context);
  std::vector<xrt::bo> outputs;
  for (int at = 0; at < length; at++) {
    auto &output = app.buffers.back();
    output = filled(xrt::bo(app.device, output.size(), XRT_BO_FLAGS_HOST_ONLY, app.group(0)), app.initial.back());
    outputs.push_back(output);
    list.add(app.record());
  }
  list.execute();
  list.wait();
  for (auto &output : outputs) require(contents(output) == app.result(), "all runs of the list agree");
  return app.result();
}

Bytes run_elf(Application &app) {
  xrt::elf elf((app.folder / "code.elf").string());
  xrt::run run(xrt::ext::kernel(app.context, xrt::module(elf), app.name));
  for (int leading : {0, 1, 2}) run.set_arg(leading, leading == 0 ? 3u : 0u);
  for (size_t index = 0; index < app.buffers.size(); index++) {
    app.buffers[index] = filled(xrt::ext::bo(app.device, app.initial[index].size()), app.initial[index]);
    run.set_arg(app.argument(index), app.buffers[index]);
  }
  run.start();
  return app.finish(run);
}

// Runs on the buffers that `make` gives for each size.
template <class Make> Bytes run_on(Application &app, Make make) {
  for (size_t index = 0; index < app.buffers.size(); index++)
    app.buffers[index] = filled(make(app.initial[index].size()), app.initial[index]);
  return run_twice(app);
}

Bytes sub_buffers(Application &app) {
  xrt::bo whole(app.device, 16 << 20, XRT_BO_FLAGS_HOST_ONLY, app.group(0));
  size_t end = 64;
  return run_on(app, [&](size_t size) { return xrt::bo(whole, size, (end += size) - size); });
}

Bytes own_memory(Application &app) {
  return run_on(app, [&](size_t size) {
    void *pages = std::aligned_alloc(PAGE, (size + PAGE - 1) / PAGE * PAGE);
    return xrt::bo(app.device, pages, size, XRT_BO_FLAGS_HOST_ONLY, app.group(0));
  });
}

Bytes cacheable(Application &app) {
  return run_on(app, [&](size_t size) { return xrt::bo(app.device, size, XCL_BO_FLAGS_CACHEABLE, app.group(0)); });
}

Bytes imported(Application &app) {
  xrt::bo exported = app.buffers.back();
  app.buffers.back() = xrt::bo(app.device, exported.export_buffer());
  app.run();
  return contents(exported);
}

Bytes many_buffers(Application &app) {
  std::vector<xrt::bo> others;
  while (others.size() < 2000) others.emplace_back(app.device, PAGE, XRT_BO_FLAGS_HOST_ONLY, app.group(0));
  return app.run();
}

Bytes all_contexts(Application &app) {
  std::list<Application> others;
  std::list<xrt::run> runs;
  while (others.size() < MAX_CONTEXTS - 1) runs.push_back(others.emplace_back(app.folder).start());
  require(throws([&] { Application{app.folder}; }), "a seventh context is refused");
  auto result = app.run();
  for (; !runs.empty(); runs.pop_front(), others.pop_front())
    require(others.front().finish(runs.front()) == result, "all contexts agree");
  require(Application(app.folder).run() == result, "a context that was freed can be had again");
  return result;
}

Bytes threads(Application &app) {
  auto expected = app.run();
  auto work = [&] {
    Application own(app.folder);
    for (int round = 0; round < 20; round++, own.forget_result()) {
      auto shared = app.start();
      require(own.run() == expected && shared.wait() == ERT_CMD_STATE_COMPLETED, "all threads agree");
    }
  };
  std::vector<std::future<void>> workers;
  while (workers.size() < 4) workers.push_back(std::async(std::launch::async, work));
  for (auto &worker : workers) worker.get();
  return app.result();
}

// A child runs the command on what it inherited, and another program sees the context.
Bytes children(Application &app) {
  auto listing = "xrt-smi examine --report aie-partitions | grep -qw " + std::to_string(getpid());
  require(std::system(listing.c_str()) == 0, "xrt-smi lists the context");
  if (fork() == 0) _exit(app.start().wait() != ERT_CMD_STATE_COMPLETED);
  int status = 0;
  require(wait(&status) > 0 && status == 0, "the child's run completes");
  return app.result();
}

Bytes poll_state(Application &app) {
  auto run = app.start();
  while (run.state() < ERT_CMD_STATE_COMPLETED) usleep(100);
  require(run.state() == ERT_CMD_STATE_COMPLETED, "the run completes");
  return app.result();
}

// The chip would need a small part of the time, however long the model takes.
Bytes short_timeout(Application &app) {
  require(app.start().wait(20ms) == ERT_CMD_STATE_COMPLETED, "20 ms are enough");
  return app.result();
}

// The broken application must end in `state`, again and again, and harm no other.
Bytes survive(Application &app, ert_cmd_state state) {
  Application broken(broken_folder);
  auto run = broken.start();
  require(run.wait() == state && run.state() == state, "the run ends in state " + std::to_string(state));
  require(throws([&] { broken.start().wait2(); }), "wait2 throws");
  return app.run();
}

// The second of three runs has the broken control code.
Bytes broken_list(Application &app) {
  auto good = app.record();
  auto words = read_file(broken_folder / "code.bin");
  auto group = app.kernel.group_id(1);
  auto own = std::exchange(app.code, filled(xrt::bo(app.device, words.size(), XCL_BO_FLAGS_CACHEABLE, group), words));
  auto bad = app.record();
  std::swap(app.code, own);
  xrt::runlist list(app.context);
  for (auto &run : {good, bad, app.record()}) list.add(run);
  list.execute();
  try {
    list.wait();
  } catch (const xrt::runlist::command_error &error) {
    require(error.get_run().get_handle() == bad.get_handle(), "the error names the second run");
    app.forget_result();
    return app.run();
  }
  throw std::runtime_error("the list did not fail");
}

// Leaves every context taken, and one running for ever. The next program must find them free.
Bytes vanish(Application &app) {
  auto result = app.run();
  auto run = new xrt::run((new Application(broken_folder))->start());
  // XRT 2.25 drops the driver's ETIME, and then throws because the run has not ended.
  throws([&] { (void)run->wait2(1ms); });
  require(run->state() < ERT_CMD_STATE_COMPLETED, "the run goes on");
  for (int taken = 2; taken < MAX_CONTEXTS; taken++) new Application(app.folder);
  return result;
}

const std::map<std::string, Bytes (*)(Application &)> WAYS = {
    {"kernel", call_kernel},
    {"run", run_twice},
    {"runlist", [](Application &app) { return run_list(app, 2); }},
    {"long-runlist", [](Application &app) { return run_list(app, 60); }},
    {"elf", run_elf},
    {"sub-buffers", sub_buffers},
    {"own-memory", own_memory},
    {"cacheable", cacheable},
    {"imported", imported},
    {"many-buffers", many_buffers},
    {"contexts", all_contexts},
    {"threads", threads},
    {"children", children},
    {"poll", poll_state},
    {"timeout", short_timeout},
    {"hang", [](Application &app) { return survive(app, ERT_CMD_STATE_TIMEOUT); }},
    {"fault", [](Application &app) { return survive(app, ERT_CMD_STATE_ERROR); }},
    {"broken-runlist", broken_list},
    {"vanish", vanish},
};

} // namespace

int main(int count, char **words) try {
  require(count >= 4 && WAYS.count(words[1]), "the arguments are WAY FOLDER OUTPUT [BROKEN_FOLDER]");
  if (count > 4) broken_folder = words[4];
  Application app(words[2]);
  auto result = WAYS.at(words[1])(app);
  std::ofstream(words[3], std::ios::binary).write(result.data(), result.size());
} catch (const std::exception &error) {
  std::cerr << "error: " << error.what() << "\n";
  return 1;
}
