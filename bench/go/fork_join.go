// Fork-join recursion without a serial cutoff.
package main

import (
	"sync"
	"time"
)

func computeFib(input int, result *int, parent *sync.WaitGroup) {
	if input < 2 {
		*result = input
	} else {
		var node struct { // one heap allocation
			left, right int
			group       sync.WaitGroup
		}
		node.group.Add(2)
		go computeFib(input-1, &node.left, &node.group)
		go computeFib(input-2, &node.right, &node.group)
		node.group.Wait()
		*result = node.left + node.right
	}
	parent.Done()
}

func benchFibFibers(input int) float64 {
	start := time.Now()
	var group sync.WaitGroup
	group.Add(1)
	result := 0
	computeFib(input, &result, &group)
	elapsedMs := nsPerOp(start, 1e6)
	expected, next := 0, 1
	for range input {
		expected, next = next, expected+next
	}
	require(result == expected)
	return elapsedMs
}

func init() {
	workloads["fib_fibers"] = benchFibFibers
}
