// Random reads and writes of a file's blocks. Each block begins with its index.
package main

import (
	"encoding/binary"
	"os"
	"sync"
	"syscall"
	"time"
)

const fileSize = 64 << 20

// Go's allocator aligns a block of 4 KiB to its size, as O_DIRECT needs.
func timeTransfers(file *os.File, size, goroutineCount, transferCount int, isWriting bool) float64 {
	var group sync.WaitGroup
	start := time.Now()
	for seed := range goroutineCount {
		group.Go(func() {
			block, random := make([]byte, size), uint32(seed)
			for range transferCount / goroutineCount {
				random = random*1664525 + 1013904223
				blockIndex := int(random>>8) % (fileSize / size)
				var err error
				if isWriting {
					binary.NativeEndian.PutUint64(block, uint64(blockIndex))
					_, err = file.WriteAt(block, int64(blockIndex*size))
				} else {
					_, err = file.ReadAt(block, int64(blockIndex*size))
				}
				require(err == nil && binary.NativeEndian.Uint64(block) == uint64(blockIndex))
			}
		})
	}
	group.Wait()
	return nsPerOp(start, transferCount/goroutineCount*goroutineCount)
}

func newCachedWorkload(isWriting bool) func(int) float64 {
	return func(size int) float64 {
		file, err := os.CreateTemp("/var/tmp", "weft-bench-")
		require(err == nil && os.Remove(file.Name()) == nil)
		contents := make([]byte, fileSize)
		for blockIndex := range fileSize / size {
			binary.NativeEndian.PutUint64(contents[blockIndex*size:], uint64(blockIndex))
		}
		_, err = file.Write(contents)
		require(err == nil)
		return timeTransfers(file, size, 16, min((1<<30)/size, 400000), isWriting)
	}
}

// disk.py creates the file.
func benchDirectReads(count int) float64 {
	file, err := os.OpenFile("blocks", os.O_RDONLY|syscall.O_DIRECT, 0)
	require(err == nil)
	return timeTransfers(file, 4096, 128, count, false)
}

func init() {
	workloads["file_reads"] = newCachedWorkload(false)
	workloads["file_writes"] = newCachedWorkload(true)
	workloads["direct_reads"] = benchDirectReads
}
