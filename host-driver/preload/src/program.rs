//! Starting the program, and standing in for it until it ends.

use std::ffi::{OsStr, OsString};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::{env, io};

use rustix::process::{self, Pid, Resource, Rlimit, Signal};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;

const PASSED_ON: [i32; 6] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2];

pub fn run(program: &OsStr, arguments: &[OsString], library: &Path) -> io::Result<ExitStatus> {
    // A signal may come as soon as the program runs, so only those that are ignored can wait.
    let early = PASSED_ON.into_iter().filter(|&it| !is_ignored(it));
    let mut signals = SignalsInfo::<WithRawSiginfo>::new(early.chain([SIGCHLD]))?;
    let mut command = Command::new(program);
    command.args(arguments).env("LD_PRELOAD", before("LD_PRELOAD", library.as_os_str()));
    // AddressSanitizer otherwise refuses to start behind another library.
    command.env("ASAN_OPTIONS", before("ASAN_OPTIONS", "verify_asan_link_order=0".as_ref()));
    let end_with_us = || Ok(process::set_parent_process_death_signal(Some(Signal::KILL))?);
    #[allow(unsafe_code)]
    // SAFETY: the closure makes one system call.
    let mut child = unsafe { command.pre_exec(end_with_us) }.spawn()?;

    // These come after the start, so that the program inherits what we were given. Each buffer takes a descriptor.
    let files = process::getrlimit(Resource::Nofile);
    process::setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files }).ok();
    PASSED_ON.into_iter().try_for_each(|signal| signals.add_signal(signal))?;

    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        // What a terminal sends has reached the program already.
        let sent =
            signals.wait().filter(|it| it.si_signo != SIGCHLD && it.si_code != libc::SI_KERNEL);
        for signal in sent.filter_map(|it| Signal::from_named_raw(it.si_signo)) {
            process::kill_process(Pid::from_child(&child), signal).ok();
        }
    }
}

#[allow(unsafe_code)]
fn is_ignored(signal: i32) -> bool {
    // SAFETY: zeros are a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}

/// Does to this process what a signal did to another, if one did.
pub fn raise_signal_of(status: ExitStatus) {
    let Some(signal) = status.signal() else { return };
    // Our core would replace the program's.
    process::setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) }).ok();
    process::set_dumpable_behavior(process::DumpableBehavior::NotDumpable).ok();
    signal_hook::low_level::emulate_default_handler(signal).ok();
    // As a shell reports it.
    std::process::exit(128 + signal);
}

/// The list in an environment variable, with `first` in front.
fn before(variable: &str, first: &OsStr) -> OsString {
    let rest = env::var_os(variable).filter(|rest| !rest.is_empty());
    rest.map_or(first.into(), |rest| [first, &rest].join(":".as_ref()))
}
