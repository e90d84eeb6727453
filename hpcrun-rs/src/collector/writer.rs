//! The thread that encodes and writes, so that a slow file system stalls nobody.

use super::jobs::Jobs;
use super::warnings::Warnings;
use crate::snapshot::Memory;
use crossbeam_queue::ArrayQueue;
use libsampler::format::{Process, Record};

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::thread::{self, Thread};

/// Bounds memory while the file system hangs. A node's ranks all fit, should they end at once.
const QUEUE_LENGTH: usize = 4096;
/// Waiting processes are released at least once in so many bytes.
const BATCH_BYTES: usize = 4 << 20;

enum Order {
    /// The process that owns the memory may exit once the record is written.
    Append {
        job: String,
        record: Box<Record>,
        waiting: Option<Memory>,
    },
    Checkpoint(Vec<Process>),
    Flush {
        last: bool,
        done: mpsc::Sender<()>,
    },
}

struct Desk {
    orders: ArrayQueue<Order>,
    checkpoint_pending: AtomicBool,
}

pub struct Writer {
    desk: Arc<Desk>,
    thread: Thread,
    warnings: Warnings,
}

impl Writer {
    pub fn start(jobs: Jobs, warnings: Warnings) -> std::io::Result<Self> {
        let desk = Arc::new(Desk {
            orders: ArrayQueue::new(QUEUE_LENGTH),
            checkpoint_pending: false.into(),
        });
        let theirs = desk.clone();
        let thread =
            thread::Builder::new().name("writer".into()).spawn(move || work(&theirs, jobs))?;
        Ok(Self { desk, thread: thread.thread().clone(), warnings })
    }

    pub fn append_process(&self, process: Box<Process>, waiting: Option<Memory>) {
        self.append(process.job.key.clone(), Record::Process(process), waiting);
    }

    pub fn append(&self, job: String, record: Record, waiting: Option<Memory>) {
        if let Err(Order::Append { waiting, .. }) =
            self.order(Order::Append { job, record: Box::new(record), waiting })
        {
            self.warnings.report(
                "the file system is too slow, so some processes are missing from the profile",
            );
            waiting.inspect(Memory::release);
        }
    }

    pub fn is_behind(&self) -> bool {
        self.desk.checkpoint_pending.load(Ordering::Relaxed)
    }

    pub fn checkpoint(&self, running: Vec<Process>) {
        self.desk.checkpoint_pending.store(true, Ordering::Relaxed);
        if self.order(Order::Checkpoint(running)).is_err() {
            self.desk.checkpoint_pending.store(false, Ordering::Relaxed);
        }
    }

    /// Waits for all earlier orders.
    pub fn flush(&self) {
        self.drain(false);
    }

    /// The same when no process is left.
    pub fn close(&self) {
        self.drain(true);
    }

    fn drain(&self, last: bool) {
        let (done, finished) = mpsc::channel();
        let mut order = Order::Flush { last, done };
        while let Err(refused) = self.order(order) {
            order = refused;
            thread::sleep(std::time::Duration::from_millis(10));
        }
        let _ = finished.recv();
    }

    fn order(&self, order: Order) -> Result<(), Order> {
        self.desk.orders.push(order).inspect(|()| self.thread.unpark())
    }
}

fn work(desk: &Desk, mut jobs: Jobs) {
    let (mut batch_bytes, mut held) = (0, Vec::new());
    loop {
        let order = match desk.orders.pop() {
            Some(Order::Append { job, record, waiting }) => {
                batch_bytes += jobs.add(&job, *record);
                held.extend(waiting);
                if batch_bytes < BATCH_BYTES {
                    continue;
                }
                None
            }
            other => other,
        };
        jobs.append();
        batch_bytes = 0;
        held.drain(..).for_each(|memory| memory.release());
        match order {
            Some(Order::Checkpoint(running)) => {
                for process in running {
                    jobs.add(&process.job.key.clone(), Record::Process(Box::new(process)));
                }
                jobs.checkpoint();
                desk.checkpoint_pending.store(false, Ordering::Relaxed);
            }
            Some(Order::Flush { last, done }) => {
                if last {
                    jobs.checkpoint();
                }
                let _ = done.send(());
            }
            _ if desk.orders.is_empty() => thread::park(),
            _ => {}
        }
    }
}
