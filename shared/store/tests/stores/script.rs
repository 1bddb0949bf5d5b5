//! A loopback HTTP server that gives scripted replies and records what it was asked.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::thread;

pub(crate) struct Script {
    pub(crate) url: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Script {
    /// `answer` gets a request's line and headers, in lower case, and how many requests came before it.
    pub(crate) fn serve(answer: impl Fn(&str, usize) -> String + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let script = Self { url: format!("http://{}", listener.local_addr().unwrap()), requests: Arc::default() };
        let requests = Arc::clone(&script.requests);
        thread::spawn(move || {
            for (before, stream) in listener.incoming().enumerate() {
                let mut stream = BufReader::new(stream.unwrap());
                let lines: Vec<_> =
                    (&mut stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
                let request = lines.join("\n").to_lowercase();
                let length = header(&request, "content-length").map_or(0, |length| length.parse().unwrap());
                stream.read_exact(&mut vec![0; length]).unwrap();
                let reply = answer(&request, before);
                requests.lock().unwrap().push(request);
                stream.get_mut().write_all(reply.as_bytes()).unwrap();
            }
        });
        script
    }

    pub(crate) fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

pub(crate) fn header<'a>(request: &'a str, name: &str) -> Option<&'a str> {
    request.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
}

/// A reply that describes the version with the ETag `"v1"` and the generation 7.
pub(crate) fn reply(status: u16, body: &str) -> String {
    reply_with(status, "", body)
}

pub(crate) fn reply_with(status: u16, headers: &str, body: &str) -> String {
    let version = "etag: \"v1\"\r\nx-goog-generation: 7\r\nlast-modified: Thu, 01 Jan 2026 00:00:00 GMT";
    let length = body.len();
    format!("HTTP/1.1 {status} X\r\nconnection: close\r\n{headers}{version}\r\ncontent-length: {length}\r\n\r\n{body}")
}
