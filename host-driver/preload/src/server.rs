//! The socket that stands for the node. [`wire`](crate::wire) has the protocol.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use bennu_uapi::Request;
use rustix::io::{Errno, retry_on_intr};
use rustix::net::sockopt::socket_peercred;
use rustix::net::{
    self, AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, SocketAddrUnix, SocketFlags, SocketType,
};

use crate::driver::{Call, Client, Driver, Process};

/// More than any of the driver's arguments has.
const MAX_CALL_BYTES: usize = 512;
const BACKLOG: i32 = 128;
/// How long to wait for descriptors to be freed, when there are none for a new client.
const PAUSE: Duration = Duration::from_millis(10);

/// Serves, from now until the process ends, every process of this user that knows `name`.
pub fn start(name: &[u8], driver: Arc<Driver>) -> io::Result<()> {
    let listener =
        net::socket_with(AddressFamily::UNIX, SocketType::SEQPACKET, SocketFlags::CLOEXEC, None)?;
    net::bind(&listener, &SocketAddrUnix::new_abstract_name(name)?)?;
    net::listen(&listener, BACKLOG)?;
    let user = rustix::process::geteuid();
    let accept = move || loop {
        match net::accept_with(&listener, SocketFlags::CLOEXEC) {
            Ok(node) if socket_peercred(&node).is_ok_and(|peer| peer.uid == user) => {
                let client = driver.connect(node);
                thread::Builder::new().spawn(move || serve(&client)).ok();
            }
            Ok(_) => {}
            Err(_) => thread::sleep(PAUSE),
        }
    };
    thread::Builder::new().name("bennu-node".into()).spawn(accept).map(drop)
}

/// Answers one opening of the node, until its last descriptor is closed.
fn serve(client: &Arc<Client>) {
    while let Some((bytes, descriptors)) = receive(client.node()) {
        let mut descriptors = descriptors.into_iter();
        // Whatever else is written to the node is ignored.
        let (Some((request, argument)), Some(reply)) =
            (bytes.split_first_chunk(), descriptors.next())
        else {
            continue;
        };
        // A child of the process that opened the node may be the one that calls.
        let Ok(caller) = socket_peercred(&reply) else { continue };
        let call = Call {
            process: Process(caller.pid),
            request: Request(u32::from_ne_bytes(*request)),
            argument: argument.into(),
            imported: descriptors.next(),
            exported: None,
        };
        if call.may_wait() {
            let client = client.clone();
            thread::Builder::new().spawn(move || answer(&client, call, &reply)).ok();
        } else {
            answer(client, call, &reply);
        }
    }
    client.release();
}

fn receive(node: &OwnedFd) -> Option<(Vec<u8>, Vec<OwnedFd>)> {
    let mut bytes = vec![0; MAX_CALL_BYTES];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(2))];
    let mut rights = RecvAncillaryBuffer::new(&mut space);
    let parts = &mut [IoSliceMut::new(&mut bytes)];
    let received =
        retry_on_intr(|| net::recvmsg(node, parts, &mut rights, RecvFlags::CMSG_CLOEXEC));
    bytes.truncate(received.ok()?.bytes);
    let descriptors = match rights.drain().next() {
        Some(RecvAncillaryMessage::ScmRights(descriptors)) => descriptors.collect(),
        _ => Vec::new(),
    };
    (!bytes.is_empty()).then_some((bytes, descriptors))
}

fn answer(client: &Client, mut call: Call, reply: &OwnedFd) {
    let errno = client.answer(&mut call).err().map_or(0, Errno::raw_os_error);
    let argument =
        if errno == 0 && call.request.returns_argument() { &call.argument[..] } else { &[] };
    let exported = Vec::from_iter(call.exported.iter().map(AsFd::as_fd));
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut rights = SendAncillaryBuffer::new(&mut space);
    if !exported.is_empty() {
        rights.push(SendAncillaryMessage::ScmRights(&exported));
    }
    let errno = errno.to_ne_bytes();
    let parts = [IoSlice::new(&errno), IoSlice::new(argument)];
    // The caller may have gone.
    retry_on_intr(|| net::sendmsg(reply, &parts, &mut rights, SendFlags::NOSIGNAL)).ok();
}
