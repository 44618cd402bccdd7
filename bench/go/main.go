// The Go benchmarks: bench-go WORKLOAD SIZE WORKERS prints one measurement.
package main

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

func require(condition bool) {
	if !condition {
		panic("wrong result")
	}
}

func nsPerOp(start time.Time, count int) float64 {
	return float64(time.Since(start)) / float64(count)
}

// runMany runs fn(0) to fn(count-1) as goroutines and sums their results.
func runMany(count int, fn func(int) int) int {
	results := make([]int, count)
	var group sync.WaitGroup
	group.Add(count)
	for i := range count {
		go func() {
			results[i] = fn(i)
			group.Done()
		}()
	}
	group.Wait()
	sum := 0
	for _, result := range results {
		sum += result
	}
	return sum
}

func benchYield(taskCount int) float64 {
	const total = 4000000
	start := time.Now()
	require(total == runMany(taskCount, func(int) int {
		yieldCount := 0
		for ; yieldCount < total/taskCount; yieldCount++ {
			runtime.Gosched()
		}
		return yieldCount
	}))
	return nsPerOp(start, total)
}

func benchSpawn(count int) float64 {
	start := time.Now()
	var group sync.WaitGroup
	sum := 0
	for i := range count {
		group.Add(1)
		go func() {
			sum += i
			group.Done()
		}()
		group.Wait()
	}
	require(sum == count*(count-1)/2)
	return nsPerOp(start, count)
}

func benchSpawnBatch(count int) float64 {
	start := time.Now()
	require(runMany(count, func(i int) int { return i }) == count*(count-1)/2)
	return nsPerOp(start, count)
}

func sumSubtree(first, size int, result *int, parent *sync.WaitGroup) {
	if size == 1 {
		*result = first
	} else {
		var node struct {
			results [10]int
			group   sync.WaitGroup
		}
		node.group.Add(10)
		for i := range 10 {
			go sumSubtree(first+i*(size/10), size/10, &node.results[i], &node.group)
		}
		node.group.Wait()
		for _, childSum := range node.results {
			*result += childSum
		}
	}
	parent.Done()
}

func benchSkynet(leafCount int) float64 {
	start := time.Now()
	var group sync.WaitGroup
	group.Add(1)
	sum := 0
	sumSubtree(0, leafCount, &sum, &group)
	require(sum == leafCount*(leafCount-1)/2)
	return nsPerOp(start, 1e6)
}

func readMemoryField(label string) float64 {
	status, err := os.ReadFile("/proc/self/status")
	require(err == nil)
	_, rest, _ := strings.Cut(string(status), label)
	kib, err := strconv.ParseFloat(strings.Fields(rest)[0], 64)
	require(err == nil)
	return 1024 * kib
}

func benchSkynetMemory(leafCount int) float64 {
	benchSkynet(leafCount)
	return readMemoryField("VmHWM:") / (1 << 20)
}

func benchParked(count int) float64 {
	readFootprint := func() float64 { return readMemoryField("VmRSS:") + readMemoryField("VmPTE:") }
	before := readFootprint()
	var started sync.WaitGroup
	started.Add(count)
	never := make(chan struct{})
	for range count {
		go func() {
			started.Done()
			<-never
		}()
	}
	started.Wait()
	return (readFootprint() - before) / float64(count)
}

// measureHandlers is like benchParked, but each goroutine formats its index first. It returns the
// bytes and the nanoseconds per goroutine.
func measureHandlers(count int) (float64, float64) {
	readFootprint := func() float64 { return readMemoryField("VmRSS:") + readMemoryField("VmPTE:") }
	before, start := readFootprint(), time.Now()
	var started sync.WaitGroup
	started.Add(count)
	never := make(chan byte)
	for index := range count {
		go func() {
			var buffer [64]byte
			text := strconv.AppendInt(append(buffer[:0], "fiber "...), int64(index), 10)
			started.Done()
			never <- text[len(text)-1]
		}()
	}
	started.Wait()
	elapsedNs := float64(time.Since(start).Nanoseconds())
	return (readFootprint() - before) / float64(count), elapsedNs / float64(count)
}

func benchRoundTrip(count int) float64 {
	requests, responses := make(chan int), make(chan int)
	go func() {
		for value := range requests {
			responses <- value + 1
		}
	}()
	start := time.Now()
	value := 0
	for range count {
		requests <- value
		value = <-responses
	}
	require(value == count)
	return nsPerOp(start, count)
}

func benchManyToMany(count int) float64 {
	items := make(chan int, 128)
	start := time.Now()
	sum := runMany(8, func(index int) int {
		sum := 0
		for i := range count / 4 {
			if index < 4 {
				items <- i
			} else {
				sum += <-items
			}
		}
		return sum
	})
	require(sum == 4*(count/4*(count/4-1)/2))
	return nsPerOp(start, count)
}

func benchMutex(count int) float64 {
	var lock sync.Mutex
	counter := 0
	start := time.Now()
	runMany(100, func(int) int {
		for range count / 100 {
			lock.Lock()
			counter++
			lock.Unlock()
		}
		return 0
	})
	require(counter == count)
	return nsPerOp(start, count)
}

func benchSleep(taskCount int) float64 {
	require(10*taskCount == runMany(taskCount, func(int) int {
		sleepCount := 0
		for ; sleepCount < 10; sleepCount++ {
			time.Sleep(10 * time.Millisecond)
		}
		return sleepCount
	}))
	var usage syscall.Rusage
	require(syscall.Getrusage(syscall.RUSAGE_SELF, &usage) == nil)
	return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e6
}

func benchSelect(count int) float64 {
	var sources [4]chan int
	for i := range sources {
		sources[i] = make(chan int)
		go func() {
			for value := range count / 4 {
				sources[i] <- value
			}
		}()
	}
	start := time.Now()
	sum := 0
	for range count {
		select {
		case value := <-sources[0]:
			sum += value
		case value := <-sources[1]:
			sum += value
		case value := <-sources[2]:
			sum += value
		case value := <-sources[3]:
			sum += value
		}
	}
	require(sum == 4*(count/4*(count/4-1)/2))
	return nsPerOp(start, count)
}

func benchDeadline(count int) float64 {
	start := time.Now()
	for range count {
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		require(ctx.Err() == nil)
		cancel()
	}
	return nsPerOp(start, count)
}

func benchCancelChildren(count int) float64 {
	ctx, cancel := context.WithCancel(context.Background())
	var started, finished sync.WaitGroup
	var cancelled atomic.Int64
	started.Add(count)
	finished.Add(count)
	for range count {
		go func() {
			started.Done()
			<-ctx.Done()
			cancelled.Add(1)
			finished.Done()
		}()
	}
	started.Wait()
	runtime.GC() // so that no collection of the set-up's garbage is timed
	start := time.Now()
	cancel()
	finished.Wait()
	require(cancelled.Load() == int64(count))
	return nsPerOp(start, 1e6)
}

var workloads = map[string]func(int) float64{
	"yield":           benchYield,
	"yield_touching":  benchYield,
	"spawn":           benchSpawn,
	"spawn_batch":     benchSpawnBatch,
	"skynet":          benchSkynet,
	"skynet_memory":   benchSkynetMemory,
	"parked":          benchParked,
	"handlers_memory": func(count int) float64 { bytes, _ := measureHandlers(count); return bytes },
	"handlers_time":   func(count int) float64 { _, elapsedNs := measureHandlers(count); return elapsedNs },
	"round_trip":      benchRoundTrip,
	"many_to_many":    benchManyToMany,
	"mutex":           benchMutex,
	"sleep":           benchSleep,
	"select":          benchSelect,
	"deadline":        benchDeadline,
	"cancel_children": benchCancelChildren,
}

func main() {
	if os.Args[1] == "calls" {
		runProbes()
		return
	}
	size, _ := strconv.Atoi(os.Args[2])
	workers, _ := strconv.Atoi(os.Args[3])
	runtime.GOMAXPROCS(workers)
	fmt.Println(workloads[os.Args[1]](size))
}
