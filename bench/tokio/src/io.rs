//! Servers for bench-load to drive, and file reads. A server prints its port, and never returns.
use std::future::Future;
use std::io::{Result, Write};
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::time::Instant;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

const REPLY: &[u8] =
    b"HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: 13\r\n\r\nHello, world!";

pub async fn run_server<F>(handler: fn(TcpStream) -> F) -> f64
where
    F: Future<Output = Result<()>> + Send + 'static,
{
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    println!("{}", listener.local_addr().unwrap().port());
    loop {
        let (stream, _) = listener.accept().await.unwrap();
        stream.set_nodelay(true).unwrap();
        tokio::spawn(handler(stream));
    }
}

pub async fn send_replies(mut stream: TcpStream) -> Result<()> {
    let mut buffer = [0; 1024];
    while stream.read(&mut buffer).await? > 0 {
        stream.write_all(REPLY).await?;
    }
    Ok(())
}

pub async fn echo_bytes(mut stream: TcpStream) -> Result<()> {
    let mut buffer = vec![0; 64 << 10];
    loop {
        match stream.read(&mut buffer).await? {
            0 => return Ok(()),
            size => stream.write_all(&buffer[..size]).await?,
        }
    }
}

pub async fn echo_lines(stream: TcpStream) -> Result<()> {
    let mut reader = BufReader::with_capacity(4096, stream);
    let mut output = Vec::with_capacity(4096);
    while reader.read_until(b'\n', &mut output).await? > 0 {
        if reader.buffer().is_empty() || output.len() > 2048 {
            reader.get_mut().write_all(&output).await?;
            output.clear();
        }
    }
    Ok(())
}

/// Tokio has no positioned read of its own. It recommends spawn_blocking, which tokio::fs uses.
pub async fn bench_file_reads(size: usize) -> f64 {
    const FILE_SIZE: usize = 64 << 20;
    const READER_COUNT: u64 = 16;
    let path = format!("/var/tmp/weft-bench-{}", std::process::id());
    let mut file = std::fs::File::options().read(true).write(true).create_new(true).open(&path).unwrap();
    std::fs::remove_file(&path).unwrap();
    let mut contents = vec![0; FILE_SIZE];
    for (block_index, block) in contents.chunks_mut(size).enumerate() {
        block[..8].copy_from_slice(&block_index.to_ne_bytes());
    }
    file.write_all(&contents).unwrap();
    let file = Arc::new(file);
    let read_count = ((1 << 30) / size as u64).min(100_000);
    let start = Instant::now();
    let readers = crate::spawn_and_sum(READER_COUNT, |seed| {
        let file = file.clone();
        async move {
            let (mut block, mut random) = (vec![0; size], seed as u32);
            for _ in 0..read_count / READER_COUNT {
                random = random.wrapping_mul(1664525).wrapping_add(1013904223);
                let (file, block_index) = (file.clone(), (random >> 8) as usize % (FILE_SIZE / size));
                let read = move || file.read_exact_at(&mut block, (block_index * size) as u64).map(|_| block);
                block = tokio::task::spawn_blocking(read).await.unwrap().unwrap();
                assert_eq!(block[..8], block_index.to_ne_bytes());
            }
            0
        }
    });
    readers.await;
    crate::ns_per_op(start, read_count)
}
