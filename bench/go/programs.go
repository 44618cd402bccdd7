package main

import (
	"slices"
	"sync"
	"time"
)

const messageCount = 4000000

func mergeSort(items, scratch []int) {
	if len(items) < 2 {
		return
	}
	half := len(items) / 2
	if half > 256 {
		var leftHalf sync.WaitGroup
		leftHalf.Go(func() { mergeSort(items[:half], scratch[:half]) })
		mergeSort(items[half:], scratch[half:])
		leftHalf.Wait()
	} else {
		mergeSort(items[:half], scratch[:half])
		mergeSort(items[half:], scratch[half:])
	}
	left, right := 0, half
	for out := range scratch {
		if right == len(items) || (left < half && items[left] <= items[right]) {
			scratch[out] = items[left]
			left++
		} else {
			scratch[out] = items[right]
			right++
		}
	}
	copy(items, scratch)
}

func newRandomItems(count int) []int {
	items := make([]int, count)
	state := uint64(1)
	for i := range items {
		state = state*6364136223846793005 + 1442695040888963407
		items[i] = int(state >> 1)
	}
	return items
}

func benchSort(count int) float64 {
	items := newRandomItems(2 * count)
	start := time.Now()
	mergeSort(items[:count], items[count:])
	result := nsPerOp(start, count)
	require(slices.IsSorted(items[:count]))
	return result
}

func spawnMembers(count, capacity int, member func(index int, mailboxes []chan int)) ([]chan int, *sync.WaitGroup) {
	mailboxes := make([]chan int, count)
	for i := range mailboxes {
		mailboxes[i] = make(chan int, capacity)
	}
	var started, finished sync.WaitGroup
	started.Add(count)
	for i := range count {
		finished.Go(func() {
			started.Done()
			member(i, mailboxes)
		})
	}
	started.Wait()
	return mailboxes, &finished
}

func benchRing(count int) float64 {
	mailboxes, finished := spawnMembers(count, 1, func(index int, mailboxes []chan int) {
		in, out := mailboxes[index], mailboxes[(index+1)%count]
		for range messageCount / count {
			out <- <-in + 1
		}
	})
	start := time.Now()
	mailboxes[0] <- 0
	finished.Wait()
	require(<-mailboxes[0] == messageCount)
	return nsPerOp(start, messageCount)
}

func benchChat(count int) float64 {
	sums := make([]int, count)
	mailboxes, finished := spawnMembers(count, 4, func(index int, mailboxes []chan int) {
		sum := 0
		for message := range mailboxes[index] {
			sum += message
		}
		sums[index] = sum
	})
	start := time.Now()
	for range messageCount / count {
		for _, mailbox := range mailboxes {
			mailbox <- 1
		}
	}
	for _, mailbox := range mailboxes {
		close(mailbox)
	}
	finished.Wait()
	require(slices.Min(sums) == messageCount/count)
	return nsPerOp(start, messageCount)
}

func benchItems[Item ~[8]byte | ~[64]byte | ~[512]byte | ~[4096]byte]() float64 {
	channel := make(chan Item, 64)
	start := time.Now()
	go func() {
		var item Item
		item[0] = 1
		for range messageCount {
			channel <- item
		}
		close(channel)
	}()
	sum := 0
	for item := range channel {
		sum += int(item[0])
	}
	require(sum == messageCount)
	return nsPerOp(start, messageCount)
}

func init() {
	workloads["sort"], workloads["ring"], workloads["chat"] = benchSort, benchRing, benchChat
	workloads["items"] = func(size int) float64 {
		return map[int]func() float64{
			8: benchItems[[8]byte], 64: benchItems[[64]byte], 512: benchItems[[512]byte], 4096: benchItems[[4096]byte],
		}[size]()
	}
}
