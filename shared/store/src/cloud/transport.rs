//! HTTP for every cloud: time limits that tell a dead endpoint from a slow link, and errors without URLs.

use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use erplake_model::{Error, ErrorKind, Result};
use http::StatusCode;
use http_body::{Body, Frame, SizeHint};
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpResponseBody, HttpService,
    ReqwestConnector,
};
use object_store::{BackoffConfig, ClientOptions, RetryConfig};
use tokio::time::{Instant, Sleep, sleep, timeout};
use url::Url;

use super::listing;
use crate::failure::{failure, may_pass, root_cause};

/// How long a server may say nothing, before its reply or in the middle of it.
const PATIENCE: Duration = Duration::from_secs(15);
/// No attempt starts later than this after the first. With `PATIENCE`, a silent endpoint gets two.
const RETRY_FOR: Duration = Duration::from_secs(20);
const MOST_RETRIES: usize = 10;
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(4);
/// An upload's progress cannot be seen from here, so it gets the time that it needs at this many bytes a second.
/// On Linux, reqwest has the kernel end one that is stuck for 30 s.
const SLOWEST_UPLOAD: f64 = 32.0 * 1024.0;

pub(super) fn retries() -> RetryConfig {
    let backoff = BackoffConfig { init_backoff: FIRST_PAUSE, max_backoff: LONGEST_PAUSE, base: 2.0 };
    RetryConfig { backoff, max_retries: MOST_RETRIES, retry_timeout: RETRY_FOR }
}

/// Checks a configured endpoint. The error does not repeat it, since it may have been pasted with a token.
pub(super) fn endpoint(text: &str) -> Result<Url> {
    let plain = |url: &Url| url.query().is_none() && url.fragment().is_none() && !url.authority().contains('@');
    let url = Url::parse(text.trim_end_matches('/')).ok();
    url.filter(|url| matches!(url.scheme(), "http" | "https") && plain(url))
        .ok_or_else(|| Error::config("an endpoint is an http:// or https:// URL without credentials or a query"))
}

pub(super) fn unsignable() -> Error {
    Error::new(ErrorKind::Access, "the credentials hold characters that a request cannot carry")
}

/// Sends one of our own requests, which are all safe to repeat, with the retries that object_store gives its own.
pub(super) async fn send(client: &HttpClient, request: HttpRequest) -> Result<(StatusCode, String)> {
    let start = Instant::now();
    let mut pause = FIRST_PAUSE;
    loop {
        let outcome = async {
            let (head, body) = client.execute(request.clone()).await?.into_parts();
            Ok::<_, HttpError>((head.status, String::from_utf8_lossy(&body.bytes().await?).into_owned()))
        };
        let outcome = outcome.await;
        let may_pass = match &outcome {
            Ok((status, body)) => may_pass(*status, body),
            Err(error) => error.kind() != HttpErrorKind::InvalidRequest,
        };
        if !may_pass || start.elapsed() > RETRY_FOR {
            return outcome.map_err(|error| failure(object_store::Error::Generic { store: "", source: error.into() }));
        }
        sleep(pause).await;
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}

/// Builds object_store's HTTP clients. Its own limits do not serve: `timeout` covers a whole transfer, and
/// `read_timeout` keeps running during an upload.
#[derive(Clone, Debug, Default)]
pub(super) struct Transport {
    /// The client made last. A builder makes the storage client last, after those for tokens.
    latest: Arc<Mutex<Option<HttpClient>>>,
}

impl Transport {
    pub(super) fn client_for(url: &Url) -> Result<HttpClient> {
        Self::default().connect(&ClientOptions::new().with_allow_http(url.scheme() == "http")).map_err(failure)
    }

    /// The client of the store that was built with this transport, to share its connections and proxy.
    pub(super) fn storage_client(&self) -> Result<HttpClient> {
        let latest = self.latest.lock().ok().and_then(|latest| latest.clone());
        latest.ok_or_else(|| Error::internal("the store was built without an HTTP client"))
    }
}

impl HttpConnector for Transport {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let inner = ReqwestConnector::default().connect(&options.clone().with_timeout_disabled())?;
        let client = HttpClient::new(Watched { inner, patience: PATIENCE });
        if let Ok(mut latest) = self.latest.lock() {
            *latest = Some(client.clone());
        }
        Ok(client)
    }
}

#[derive(Debug)]
struct Watched {
    inner: HttpClient,
    patience: Duration,
}

#[async_trait]
impl HttpService for Watched {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let host = request.uri().host().unwrap_or_default().to_owned();
        let is_listing = listing::is_asked_for(request.uri());
        let upload = Duration::from_secs_f64(request.body().content_length() as f64 / SLOWEST_UPLOAD);
        let reply = timeout(self.patience + upload, self.inner.execute(request)).await;
        let (head, inner) = reply.map_err(|_| silent(&host))?.map_err(|error| broken(&host, &error))?.into_parts();
        let silence = Box::pin(sleep(self.patience));
        let mut body = HttpResponseBody::new(WatchedBody { inner, host, patience: self.patience, silence });
        if is_listing && head.status.is_success() {
            body = listing::without_placeholders(body.bytes().await?).into();
        }
        Ok(HttpResponse::from_parts(head, body))
    }
}

struct WatchedBody {
    inner: HttpResponseBody,
    host: String,
    patience: Duration,
    silence: Pin<Box<Sleep>>,
}

impl Body for WatchedBody {
    type Data = Bytes;
    type Error = HttpError;

    fn poll_frame(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, HttpError>>> {
        let this = self.get_mut();
        if let Poll::Ready(frame) = Pin::new(&mut this.inner).poll_frame(context) {
            this.silence.as_mut().reset(Instant::now() + this.patience);
            return Poll::Ready(frame.map(|frame| frame.map_err(|error| broken(&this.host, &error))));
        }
        ready!(this.silence.as_mut().poll(context));
        Poll::Ready(Some(Err(silent(&this.host))))
    }

    fn size_hint(&self) -> SizeHint {
        self.inner.size_hint()
    }
}

fn silent(host: &str) -> HttpError {
    HttpError::new(HttpErrorKind::Timeout, Error::new(ErrorKind::Transient, format!("{host} does not answer")))
}

fn broken(host: &str, error: &HttpError) -> HttpError {
    let kind = if error.kind() == HttpErrorKind::InvalidRequest { ErrorKind::Config } else { ErrorKind::Transient };
    HttpError::new(error.kind(), Error::new(kind, format!("the request to {host} failed: {}", root_cause(error))))
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::net::{TcpListener, TcpStream};
    use std::thread;

    use super::*;

    const SHORT_PATIENCE: Duration = Duration::from_secs(1);
    const REPLY: &[u8] = b"HTTP/1.1 200 OK\r\ncontent-length: 8\r\n\r\n";

    fn exchange(upload: usize, serve: fn(&mut TcpStream)) -> Result<Bytes, HttpError> {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/", listener.local_addr().unwrap());
        thread::spawn(move || {
            let mut stream = listener.accept().unwrap().0;
            stream.read_exact(&mut [0]).unwrap();
            serve(&mut stream);
            stream.read_to_end(&mut Vec::new())
        });
        let inner = ReqwestConnector::default().connect(&ClientOptions::new().with_allow_http(true)).unwrap();
        let request = http::Request::put(url).body(vec![0; upload].into()).unwrap();
        let client = Watched { inner, patience: SHORT_PATIENCE };
        crate::cloud::runtime().unwrap().block_on(async { client.call(request).await?.into_body().bytes().await })
    }

    #[test]
    fn a_download_may_take_any_time_while_bytes_arrive() {
        let trickle = |stream: &mut TcpStream| {
            stream.write_all(REPLY).unwrap();
            for _ in 0..8 {
                thread::sleep(SHORT_PATIENCE / 5);
                stream.write_all(b"x").unwrap();
            }
        };
        assert_eq!(exchange(0, trickle).unwrap(), "xxxxxxxx");
    }

    #[test]
    fn an_upload_gets_time_for_its_size() {
        let slow = |stream: &mut TcpStream| {
            thread::sleep(SHORT_PATIENCE * 3 / 2);
            stream.write_all(&[REPLY, b"received"].concat()).unwrap();
        };
        assert_eq!(exchange(256 * 1024, slow).unwrap(), "received");
    }

    #[test]
    fn silence_before_or_within_a_reply_ends_the_request() {
        assert_eq!(exchange(0, |_| ()).unwrap_err().kind(), HttpErrorKind::Timeout);
        assert_eq!(exchange(0, |stream| stream.write_all(REPLY).unwrap()).unwrap_err().kind(), HttpErrorKind::Timeout);
    }
}
