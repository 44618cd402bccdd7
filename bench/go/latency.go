// Wake delays beside goroutines that block in a system call or compute, as in weft/latency.c.
package main

import (
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	sleeperCount         = 16
	concurrentStallCount = 4
	sleepDuration        = 2 * time.Millisecond
	stallDuration        = 50 * time.Millisecond
)

// Nanosleep tells the runtime that it may block, so another thread can take over the processor.
func stallInSystemCall() {
	remaining := syscall.NsecToTimespec(int64(stallDuration))
	for syscall.Nanosleep(&remaining, &remaining) != nil {
	}
}

func stallByComputing() {
	for start := time.Now(); time.Since(start) < stallDuration; {
	}
}

// The workload returns the p99 delay in microseconds.
func newDelayWorkload(stall func()) func(int) float64 {
	return func(stallCount int) float64 {
		var isFinished atomic.Bool
		var started, sleepers sync.WaitGroup
		delays := make([][]time.Duration, sleeperCount)
		started.Add(sleeperCount)
		for index := range delays {
			delays[index] = make([]time.Duration, 0, 4096)
			sleepers.Go(func() {
				started.Done()
				for !isFinished.Load() {
					start := time.Now()
					time.Sleep(sleepDuration)
					delays[index] = append(delays[index], time.Since(start)-sleepDuration)
				}
			})
		}
		started.Wait()
		for range stallCount / concurrentStallCount {
			runMany(concurrentStallCount, func(int) int {
				start := time.Now()
				stall()
				require(time.Since(start) >= stallDuration)
				return 0
			})
		}
		isFinished.Store(true)
		sleepers.Wait()
		samples := slices.Concat(delays...)
		slices.Sort(samples)
		require(samples[0] >= 0)
		return float64(samples[len(samples)*99/100]) / float64(time.Microsecond)
	}
}

func init() {
	workloads["delay_beside_blocking"] = newDelayWorkload(stallInSystemCall)
	workloads["delay_beside_computing"] = newDelayWorkload(stallByComputing)
}
