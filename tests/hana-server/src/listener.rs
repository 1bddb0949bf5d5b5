//! Accepts connections on loopback, each on a thread of its own, and ends them all when dropped.

use std::collections::HashMap;
use std::io;
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use crate::server::Shared;
use crate::{lock, wire};

/// Parsing and translating recurse, and unoptimized frames are large.
const STACK_SIZE: usize = 32 << 20;

pub(crate) struct Listener {
    pub(crate) address: SocketAddr,
    stopping: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Listener {
    pub(crate) fn start(port: u16, shared: Arc<Shared>) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
        let (address, stopping) = (listener.local_addr()?, Arc::<AtomicBool>::default());
        let flag = stopping.clone();
        let thread = thread::Builder::new().spawn(move || accept(&listener, &shared, &flag))?;
        Ok(Self { address, stopping, thread: Some(thread) })
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.stopping.store(true, Ordering::SeqCst);
        // Only a connection wakes a thread that is waiting for one.
        if let (Ok(_), Some(thread)) = (TcpStream::connect(self.address), self.thread.take()) {
            thread.join().ok();
        }
    }
}

fn accept(listener: &TcpListener, shared: &Shared, stopping: &AtomicBool) {
    let sockets = &Mutex::new(HashMap::new());
    thread::scope(|scope| {
        let incoming = listener.incoming().take_while(|_| !stopping.load(Ordering::SeqCst));
        for (session, socket) in (1..).zip(incoming.flatten().map(Arc::new)) {
            lock(sockets).insert(session, socket.clone());
            let serve = move || {
                // A connection that fails is the client's to notice.
                wire::serve(&socket, session, shared).ok();
                lock(sockets).remove(&session);
            };
            if thread::Builder::new().stack_size(STACK_SIZE).spawn_scoped(scope, serve).is_err() {
                lock(sockets).remove(&session);
            }
        }
        shared.faults.clear();
        for socket in lock(sockets).values() {
            socket.shutdown(Shutdown::Both).ok();
        }
    });
}
