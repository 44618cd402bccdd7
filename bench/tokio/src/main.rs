//! The Tokio benchmarks: `bench-tokio WORKLOAD SIZE WORKERS` prints one measurement.

mod io;

use std::future::Future;
use std::pin::Pin;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::runtime::Builder;
use tokio::sync::{mpsc, Mutex};

fn ns_per_op(start: Instant, count: u64) -> f64 {
    start.elapsed().as_nanos() as f64 / count as f64
}

/// Spawns a task for each index and sums their results.
async fn spawn_and_sum<F>(count: u64, task: impl Fn(u64) -> F) -> u64
where
    F: Future<Output = u64> + Send + 'static,
{
    let handles: Vec<_> = (0..count).map(|i| tokio::spawn(task(i))).collect();
    let mut sum = 0;
    for handle in handles {
        sum += handle.await.unwrap();
    }
    sum
}

async fn bench_yield(task_count: u64) -> f64 {
    const TOTAL: u64 = 20_000_000;
    let start = Instant::now();
    let yield_count = spawn_and_sum(task_count, |_| async move {
        let mut yield_count = 0;
        while yield_count < TOTAL / task_count {
            tokio::task::yield_now().await;
            yield_count += 1;
        }
        yield_count
    });
    assert_eq!(yield_count.await, TOTAL);
    ns_per_op(start, TOTAL)
}

async fn bench_spawn(count: u64) -> f64 {
    let start = Instant::now();
    let mut sum = 0;
    for i in 0..count {
        sum += tokio::spawn(async move { i }).await.unwrap();
    }
    assert_eq!(sum, count * (count - 1) / 2);
    ns_per_op(start, count)
}

async fn bench_spawn_batch(count: u64) -> f64 {
    let start = Instant::now();
    let sum = spawn_and_sum(count, |i| async move { i }).await;
    assert_eq!(sum, count * (count - 1) / 2);
    ns_per_op(start, count)
}

fn sum_subtree(first: u64, size: u64) -> Pin<Box<dyn Future<Output = u64> + Send>> {
    Box::pin(async move {
        let children: [_; 10] = std::array::from_fn(|i| {
            let first = first + i as u64 * (size / 10);
            if size == 10 {
                tokio::spawn(async move { first }) // a leaf needs no box
            } else {
                tokio::spawn(sum_subtree(first, size / 10))
            }
        });
        let mut sum = 0;
        for child in children {
            sum += child.await.unwrap();
        }
        sum
    })
}

async fn bench_skynet(leaf_count: u64) -> f64 {
    let start = Instant::now();
    let sum = sum_subtree(0, leaf_count).await;
    assert_eq!(sum, leaf_count * (leaf_count - 1) / 2);
    ns_per_op(start, 1_000_000)
}

async fn bench_skynet_memory(leaf_count: u64) -> f64 {
    bench_skynet(leaf_count).await;
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let field = status.split("VmHWM:").nth(1).unwrap();
    let kib: f64 = field.split_whitespace().next().unwrap().parse().unwrap();
    kib / 1024.0
}

/// Tokio has no rendezvous channel, so these hold one item.
async fn bench_round_trip(count: u64) -> f64 {
    let (request_tx, mut request_rx) = mpsc::channel::<u64>(1);
    let (response_tx, mut response_rx) = mpsc::channel::<u64>(1);
    tokio::spawn(async move {
        while let Some(value) = request_rx.recv().await {
            response_tx.send(value + 1).await.unwrap();
        }
    });
    let start = Instant::now();
    let mut value = 0;
    for _ in 0..count {
        request_tx.send(value).await.unwrap();
        value = response_rx.recv().await.unwrap();
    }
    assert_eq!(value, count);
    ns_per_op(start, count)
}

async fn bench_many_to_many(count: u64) -> f64 {
    let (sender, receiver) = async_channel::bounded::<u64>(128);
    let ops_per_task = count / 4;
    let start = Instant::now();
    let sum = spawn_and_sum(8, move |index| {
        let (sender, receiver) = (sender.clone(), receiver.clone());
        async move {
            let mut sum = 0;
            for i in 0..ops_per_task {
                if index < 4 {
                    sender.send(i).await.unwrap();
                } else {
                    sum += receiver.recv().await.unwrap();
                }
            }
            sum
        }
    });
    assert_eq!(sum.await, 4 * (ops_per_task * (ops_per_task - 1) / 2));
    ns_per_op(start, count)
}

async fn bench_mutex(count: u64) -> f64 {
    let counter = Arc::new(Mutex::new(0));
    let start = Instant::now();
    let tasks = spawn_and_sum(100, |_| {
        let counter = counter.clone();
        async move {
            for _ in 0..count / 100 {
                *counter.lock().await += 1;
            }
            0
        }
    });
    tasks.await;
    assert_eq!(*counter.lock().await, count);
    ns_per_op(start, count)
}

async fn bench_sleep(task_count: u64) -> f64 {
    let sleep_count = spawn_and_sum(task_count, |_| async {
        let mut sleep_count = 0;
        while sleep_count < 10 {
            tokio::time::sleep(Duration::from_millis(10)).await;
            sleep_count += 1;
        }
        sleep_count
    });
    assert_eq!(sleep_count.await, 10 * task_count);
    let mut cpu = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut cpu) };
    cpu.tv_sec as f64 * 1e3 + cpu.tv_nsec as f64 / 1e6
}

async fn run_workload(workload: String, size: u64) -> f64 {
    match workload.as_str() {
        "yield" | "yield_touching" => bench_yield(size).await,
        "spawn" => bench_spawn(size).await,
        "spawn_batch" => bench_spawn_batch(size).await,
        "skynet" => bench_skynet(size).await,
        "skynet_memory" => bench_skynet_memory(size).await,
        "round_trip" => bench_round_trip(size).await,
        "many_to_many" => bench_many_to_many(size).await,
        "mutex" => bench_mutex(size).await,
        "sleep" => bench_sleep(size).await,
        "serve_replies" => io::run_server(io::send_replies).await,
        "serve_echo" => io::run_server(io::echo_bytes).await,
        "serve_lines" => io::run_server(io::echo_lines).await,
        "file_reads" => io::bench_file_reads(size as usize).await,
        other => panic!("no workload named {other}"),
    }
}

fn main() {
    let args: Vec<String> = std::env::args().collect();
    let workers: usize = args[3].parse().unwrap();
    let mut builder = if workers == 1 {
        Builder::new_current_thread()
    } else {
        Builder::new_multi_thread()
    };
    if args[1] == "sleep" {
        builder.enable_time(); // the timer driver slows the other workloads
    }
    if args[1].starts_with("serve") {
        builder.enable_io();
    }
    let runtime = builder.worker_threads(workers).build().unwrap();
    // As a task, since the future given to block_on is woken by a slower path.
    let task = runtime.spawn(run_workload(args[1].clone(), args[2].parse().unwrap()));
    println!("{}", runtime.block_on(task).unwrap());
}
