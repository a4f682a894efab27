//! Accepts HTTP connections, and keeps each request on the thread that read it.

use std::future::poll_fn;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};
use std::task::{Context, Poll, Wake, Waker};

use axum::Router;
use axum::extract::ConnectInfo;
use axum::http::Request;
use axum::serve::Listener;
use futures::task::AtomicWaker;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

const IDLE: u8 = 0;
const POLLING: u8 = 1;
const WOKEN: u8 = 2;

/// It returns after `stop`, when the last reply is sent.
pub async fn serve(
    mut listener: impl Listener<Addr = SocketAddr>,
    routes: Router,
    stop: &CancellationToken,
) {
    let connections = TaskTracker::new();
    while let Some((stream, peer)) = stop.run_until_cancelled(listener.accept()).await {
        let routes = TowerToHyperService::new(routes.clone());
        let service = service_fn(move |mut request: Request<_>| {
            request.extensions_mut().insert(ConnectInfo(peer));
            routes.call(request)
        });
        let stop = stop.child_token();
        connections.spawn(without_yielding(async move {
            let mut connection =
                pin!(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
            if stop.run_until_cancelled(connection.as_mut()).await.is_none() {
                connection.as_mut().graceful_shutdown();
                connection.await.ok();
            }
        }));
    }
    drop(listener);
    connections.close();
    connections.wait().await;
}

/// hyper wakes its own task when a body arrives. Tokio takes that for a yield, and wakes another
/// thread to take over, which costs a fifth of a call. So such a future is polled again at once.
async fn without_yielding<T>(future: impl Future<Output = T>) -> T {
    let mut future = pin!(future);
    let alarm = Arc::new(Alarm::default());
    let waker = Waker::from(Arc::clone(&alarm));
    poll_fn(|task| {
        alarm.task.register(task.waker());
        // Only twice, so that a future which is always awake still lets others run.
        for _ in 0..2 {
            alarm.state.store(POLLING, Ordering::SeqCst);
            let poll = future.as_mut().poll(&mut Context::from_waker(&waker));
            if alarm.state.swap(IDLE, Ordering::SeqCst) != WOKEN || poll.is_ready() {
                return poll;
            }
        }
        task.waker().wake_by_ref();
        Poll::Pending
    })
    .await
}

#[derive(Default)]
struct Alarm {
    state: AtomicU8,
    task: AtomicWaker,
}

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        if self.state.swap(WOKEN, Ordering::SeqCst) == IDLE {
            self.task.wake();
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::{FutureExt, StreamExt, stream};

    use super::*;

    fn yields(mut times: usize) -> impl Future<Output = ()> {
        poll_fn(move |context| {
            let Some(left) = times.checked_sub(1) else { return Poll::Ready(()) };
            times = left;
            context.waker().wake_by_ref();
            Poll::Pending
        })
    }

    #[test]
    fn only_the_first_yield_is_skipped() {
        assert!(without_yielding(yields(1)).now_or_never().is_some());
        assert!(without_yielding(yields(2)).now_or_never().is_none());
    }

    #[test]
    fn no_wake_is_lost_between_threads() {
        let (sender, numbers) = futures::channel::mpsc::channel(0);
        std::thread::spawn(|| {
            futures::executor::block_on(stream::iter(0..20_000).map(Ok).forward(sender))
        });
        let count = numbers.then(|number| yields(number % 4)).count();
        assert_eq!(futures::executor::block_on(without_yielding(count)), 20_000);
    }
}
