package main

// The probes in ../calls that have a Go equivalent.

import (
	"context"
	"fmt"
	"io"
	"iter"
	"net"
	"os"
	"runtime"
	"sync"
	"time"
)

func sendAndReceiveItems[Item any](roundCount int) {
	items := make(chan Item, 4)
	var item Item
	for range roundCount {
		items <- item
		item = <-items
	}
}

func connectPair() (net.Conn, net.Conn) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require(err == nil)
	defer listener.Close()
	client, err := net.Dial("tcp", listener.Addr().String())
	require(err == nil)
	server, err := listener.Accept()
	require(err == nil)
	return client, server
}

func streamItems(writer io.WriteCloser, reader io.ReadCloser, size, roundCount int) {
	defer writer.Close()
	defer reader.Close()
	item := make([]byte, size)
	for range roundCount {
		written, _ := writer.Write(item)
		read, _ := reader.Read(item)
		require(written == size && read == size)
	}
}

func transferBlocks(roundCount int, transfer func(*os.File, []byte, int64) (int, error)) {
	file, err := os.CreateTemp(os.Args[3], "")
	require(err == nil && os.Remove(file.Name()) == nil)
	defer file.Close()
	block := make([]byte, 4096)
	file.Write(block)
	for range roundCount {
		size, _ := transfer(file, block, 0)
		require(size == len(block))
	}
}

func repeatEachRound(round func()) func(int) {
	return func(roundCount int) {
		for range roundCount {
			round()
		}
	}
}

func yieldForever(yield func(int) bool) {
	for yield(0) {
	}
}

var chanSink chan int

var probes = map[string]func(int){
	"coro_lifecycle": repeatEachRound(func() {
		next, stop := iter.Pull(yieldForever)
		next()
		stop()
	}),
	"coro_round_trip": func(roundCount int) {
		next, stop := iter.Pull(yieldForever)
		defer stop()
		for range roundCount {
			next()
		}
	},
	"throw": repeatEachRound(func() {
		defer func() { require(recover() != nil) }()
		panic(io.EOF)
	}),
	"spawn": func(roundCount int) { benchSpawn(roundCount) },
	"cancel": repeatEachRound(func() {
		ctx, cancel := context.WithCancel(context.Background())
		var group sync.WaitGroup
		group.Go(func() {
			select {
			case <-ctx.Done():
			case <-time.After(time.Hour):
			}
		})
		runtime.Gosched()
		cancel()
		group.Wait()
	}),
	"yield": repeatEachRound(runtime.Gosched),
	"clock": repeatEachRound(func() { require(time.Now().Before(time.Now().Add(time.Second))) }),
	"scope": repeatEachRound(func() {
		_, cancel := context.WithCancel(context.Background())
		cancel()
	}),
	"timeout": func(roundCount int) { benchDeadline(roundCount) },
	"move_deadline": func(roundCount int) {
		timer := time.NewTimer(time.Minute)
		defer timer.Stop()
		for round := range roundCount {
			timer.Reset(time.Minute + time.Duration(round)*time.Microsecond)
		}
	},
	"child": repeatEachRound(func() {
		var group sync.WaitGroup
		group.Go(func() {})
		group.Wait()
	}),
	"chan_lifecycle": repeatEachRound(func() {
		chanSink = make(chan int, 16)
		close(chanSink)
	}),
	"chan_8":    sendAndReceiveItems[int],
	"chan_64":   sendAndReceiveItems[[64]byte],
	"chan_512":  sendAndReceiveItems[[512]byte],
	"chan_4096": sendAndReceiveItems[[4096]byte],
	"select": func(roundCount int) {
		items := make(chan int, 1)
		var never chan struct{}
		for round := range roundCount {
			select {
			case items <- round:
			case <-items:
			case <-never:
			}
		}
	},
	"mutex": func(roundCount int) {
		var mutex sync.Mutex
		for range roundCount {
			mutex.Lock()
			require(!mutex.TryLock())
			mutex.Unlock()
		}
	},
	"cond": func(roundCount int) {
		turnChanged := sync.NewCond(new(sync.Mutex))
		turnCount := 0
		runMany(2, func(parity int) int {
			turnChanged.L.Lock()
			defer turnChanged.L.Unlock()
			for range roundCount {
				for turnCount%2 != parity {
					turnChanged.Wait()
				}
				turnCount++
				turnChanged.Signal()
			}
			return 0
		})
	},
	"read_lock": func(roundCount int) {
		var lock sync.RWMutex
		for range roundCount {
			lock.RLock()
			lock.RUnlock()
		}
	},
	"write_lock": func(roundCount int) {
		var lock sync.RWMutex
		for range roundCount {
			lock.Lock()
			lock.Unlock()
		}
	},
	"waitgroup": func(roundCount int) {
		var group sync.WaitGroup
		for range roundCount {
			group.Add(1)
			group.Done()
			group.Wait()
		}
	},
	"once": func(roundCount int) {
		var once sync.Once
		for range roundCount {
			once.Do(func() {})
		}
	},
	"connect": repeatEachRound(func() {
		client, server := connectPair()
		require(client.(*net.TCPConn).CloseWrite() == nil && client.Close() == nil && server.Close() == nil)
	}),
	"tcp_8": func(roundCount int) {
		client, server := connectPair()
		streamItems(client, server, 8, roundCount)
	},
	"tcp_4096": func(roundCount int) {
		client, server := connectPair()
		streamItems(client, server, 4096, roundCount)
	},
	"pipe": func(roundCount int) {
		reader, writer, err := os.Pipe()
		require(err == nil)
		streamItems(writer, reader, 8, roundCount)
	},
	"address": repeatEachRound(func() {
		address, err := net.ResolveTCPAddr("tcp", "127.0.0.1:80")
		require(err == nil && address.String() != "" && address.Port == 80)
	}),
	"pread":  func(roundCount int) { transferBlocks(roundCount, (*os.File).ReadAt) },
	"pwrite": func(roundCount int) { transferBlocks(roundCount, (*os.File).WriteAt) },
}

// runProbes samples as ../calls/main.c does.
func runProbes() {
	runtime.GOMAXPROCS(1)
	for name, probe := range probes {
		sample := func(roundCount int) time.Duration {
			start := time.Now()
			probe(roundCount)
			return time.Since(start)
		}
		roundCount := 1
		for sample(roundCount) < 4*time.Millisecond {
			roundCount *= 2
		}
		best := min(sample(roundCount), sample(roundCount), sample(roundCount), sample(roundCount), sample(roundCount))
		fmt.Printf("%s\t\t%f\n", name, float64(best)/float64(roundCount))
	}
}
