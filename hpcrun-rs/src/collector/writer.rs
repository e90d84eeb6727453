//! The thread that encodes and writes, so that a slow file system stalls nobody.

use super::jobs::Jobs;
use super::warnings::Warnings;
use crate::snapshot::Memory;
use crossbeam_queue::ArrayQueue;
use libsampler::profile::{Process, Record};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::thread::{self, Thread};
use std::time::Duration;

/// Bounds memory while the file system hangs. A node's ranks all fit, should they end at once.
const QUEUE_LENGTH: usize = 4096;
/// Records take far more memory than their encoding, so only about 6 MiB of them may wait for that.
const MOST_QUEUED_NODES: usize = 1 << 18;
const UNANNOUNCED_ORDERS: usize = 32;
/// Waiting processes are released at least once in so many bytes.
const BATCH_BYTES: usize = 4 << 20;
const STACK_BYTES: usize = 1 << 20;
const RETRY_PAUSE: Duration = Duration::from_millis(2);
const OVERFLOW_WARNING: &str =
    "the file system is too slow, so some processes are missing from the profile";

enum Order {
    /// The process that owns the memory may exit once the record is written.
    Append {
        job: String,
        record: Box<Record>,
        waiting: Option<Memory>,
    },
    /// No other order may come between these and the end of their checkpoint.
    AddToCheckpoint(Box<Process>),
    EndCheckpoint,
    /// The records of the live file.
    Publish(Vec<Process>),
    Flush {
        last: bool,
        done: mpsc::Sender<()>,
    },
}

struct Queue {
    orders: ArrayQueue<Order>,
    /// In the records that are not encoded yet.
    nodes: AtomicUsize,
    /// While it is set, the writer may be held up for any time.
    is_writing: AtomicBool,
    checkpoint_pending: AtomicBool,
    publication_pending: AtomicBool,
    /// Set when a record was dropped and the profile has yet to say so.
    overflowed: AtomicBool,
    output: Mutex<Output>,
}

struct Output {
    jobs: Jobs,
    /// What has been encoded for appending: its size, and the processes that wait for it.
    batch_bytes: usize,
    waiting: Vec<Memory>,
    most_batch_bytes: usize,
}

pub struct Writer {
    queue: Arc<Queue>,
    /// `None` if no thread could be started, as under `ulimit -u`. The caller then does the work.
    thread: Option<Thread>,
    warnings: Warnings,
}

impl Writer {
    pub fn start(jobs: Jobs, warnings: Warnings) -> Self {
        // A batch goes to one file, and its last record may take it over this size.
        let most_batch_bytes = crate::limits::largest_file()
            .map_or(BATCH_BYTES, |it| BATCH_BYTES.min(it as usize / 8));
        let queue = Arc::new(Queue {
            orders: ArrayQueue::new(QUEUE_LENGTH),
            nodes: 0.into(),
            is_writing: false.into(),
            checkpoint_pending: false.into(),
            publication_pending: false.into(),
            overflowed: false.into(),
            output: Output { jobs, batch_bytes: 0, waiting: Vec::new(), most_batch_bytes }.into(),
        });
        let theirs = queue.clone();
        let builder = thread::Builder::new().name("writer".into()).stack_size(STACK_BYTES);
        let thread = builder.spawn(move || {
            loop {
                theirs.work();
                thread::park();
            }
        });
        Self { queue, thread: thread.ok().map(|handle| handle.thread().clone()), warnings }
    }

    pub fn append_process(&self, process: Box<Process>, waiting: Option<Memory>) {
        self.append(process.job.key.clone(), Record::Process(process), waiting);
    }

    pub fn append(&self, job: String, record: Record, waiting: Option<Memory>) {
        self.wait_while(|queue| queue.orders.is_full());
        if let Err(Order::Append { waiting, .. }) =
            self.order(Order::Append { job, record: Box::new(record), waiting })
        {
            self.warnings.report(OVERFLOW_WARNING);
            self.queue.overflowed.store(true, Relaxed);
            waiting.inspect(Memory::release);
        }
    }

    /// Call this before making a record that may be large.
    pub fn wait_for_room(&self) {
        self.wait_while(|queue| queue.nodes.load(Relaxed) > MOST_QUEUED_NODES);
    }

    /// Waits for the encoder, but never for the file system.
    fn wait_while(&self, is_busy: impl Fn(&Queue) -> bool) {
        while is_busy(&self.queue) && !self.queue.is_writing.load(Relaxed) {
            thread::sleep(RETRY_PAUSE);
        }
    }

    pub fn is_behind(&self) -> bool {
        self.queue.checkpoint_pending.load(Relaxed) || self.queue.orders.len() > QUEUE_LENGTH / 2
    }

    /// Each record is encoded as it comes, so the iterator can make them one by one.
    pub fn checkpoint(&self, running: impl IntoIterator<Item = Process>) {
        self.queue.checkpoint_pending.store(true, Relaxed);
        for process in running {
            self.insist(Order::AddToCheckpoint(Box::new(process)));
        }
        self.insist(Order::EndCheckpoint);
    }

    /// Does nothing while the last live file is still to be written.
    pub fn publish(&self, records: impl FnOnce() -> Vec<Process>) {
        if !self.queue.publication_pending.swap(true, Relaxed)
            && self.order(Order::Publish(records())).is_err()
        {
            self.queue.publication_pending.store(false, Relaxed);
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
        self.insist(Order::Flush { last, done });
        let _ = finished.recv();
    }

    fn insist(&self, mut order: Order) {
        while let Err(refused) = self.order(order) {
            order = refused;
            thread::sleep(RETRY_PAUSE);
        }
    }

    fn order(&self, order: Order) -> Result<(), Order> {
        let nodes = order.nodes();
        let queued = nodes + self.queue.nodes.fetch_add(nodes, Relaxed);
        // Waking the writer costs as much as encoding a small record.
        let can_wait = matches!(order, Order::AddToCheckpoint(_))
            && queued < MOST_QUEUED_NODES / 2
            && self.queue.orders.len() < UNANNOUNCED_ORDERS;
        self.queue
            .orders
            .push(order)
            .inspect_err(|_| _ = self.queue.nodes.fetch_sub(nodes, Relaxed))?;
        match &self.thread {
            _ if can_wait => {}
            Some(thread) => thread.unpark(),
            None => self.queue.work(),
        }
        Ok(())
    }
}

impl Order {
    fn nodes(&self) -> usize {
        let count = |process: &Process| process.tracks.iter().map(|it| it.nodes.len()).sum();
        match self {
            Self::AddToCheckpoint(process) => count(process),
            Self::Append { record, .. } => match &**record {
                Record::Process(process) => count(process),
                _ => 0,
            },
            _ => 0,
        }
    }
}

impl Queue {
    /// Carries out orders until there are none.
    fn work(&self) {
        let output = &mut *self.output.lock().unwrap_or_else(PoisonError::into_inner);
        while let Some(order) = self.orders.pop() {
            let nodes = order.nodes();
            if output.batch_bytes >= output.most_batch_bytes
                || !matches!(order, Order::Append { .. })
            {
                self.write_batch(output);
            }
            match order {
                Order::Append { job, record, waiting } => {
                    if self.overflowed.swap(false, Relaxed) {
                        output.jobs.add(&job, Record::Warning(OVERFLOW_WARNING.into()));
                    }
                    output.batch_bytes += output.jobs.add(&job, *record);
                    output.waiting.extend(waiting);
                }
                Order::AddToCheckpoint(process) => {
                    output.jobs.add(&process.job.key.clone(), Record::Process(process));
                }
                Order::EndCheckpoint => {
                    self.write(|| output.jobs.checkpoint());
                    self.checkpoint_pending.store(false, Relaxed);
                }
                Order::Publish(records) => {
                    let each = records.into_iter().map(|it| Record::Process(it.into()).encode());
                    let bytes = each.flatten().collect();
                    self.write(|| output.jobs.publish(bytes));
                    self.publication_pending.store(false, Relaxed);
                }
                Order::Flush { last, done } => {
                    if last {
                        self.write(|| output.jobs.publish(Vec::new()));
                        self.write(|| output.jobs.checkpoint());
                    }
                    let _ = done.send(());
                }
            }
            self.nodes.fetch_sub(nodes, Relaxed);
        }
        self.write_batch(output);
    }

    fn write_batch(&self, output: &mut Output) {
        if std::mem::take(&mut output.batch_bytes) != 0 {
            self.write(|| output.jobs.append());
        }
        output.waiting.drain(..).for_each(|memory| memory.release());
    }

    fn write(&self, to_disk: impl FnOnce()) {
        self.is_writing.store(true, Relaxed);
        to_disk();
        self.is_writing.store(false, Relaxed);
    }
}
