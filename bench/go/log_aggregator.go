// A log aggregator: producers format lines, parsers route them by user, and shards total them.
package main

import (
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	producerCount   = 4
	parserCount     = 4
	shardCount      = 4
	userCount       = 1000
	channelCapacity = 128
)

type logRecord struct{ user, status, byteCount int }

type userTotals [userCount]struct{ requestCount, errorCount, byteCount int }

func generateRecord(index int) logRecord {
	status := 200
	if index%17 == 0 {
		status = 500
	}
	return logRecord{index * 7919 % userCount, status, index * 31 % 9973}
}

func (totals *userTotals) addRecord(record logRecord) {
	totals[record.user].requestCount++
	if record.status >= 500 {
		totals[record.user].errorCount++
	}
	totals[record.user].byteCount += record.byteCount
}

func parseField(line, label string) int {
	_, rest, _ := strings.Cut(line, label)
	digits, _, _ := strings.Cut(rest, " ")
	value, err := strconv.Atoi(digits)
	require(err == nil)
	return value
}

func benchLogAggregator(lineCount int) float64 {
	start := time.Now()
	lines := make(chan string, channelCapacity)
	var shardInputs [shardCount]chan logRecord
	var shardTotals [shardCount]userTotals
	var aggregators, parsers, producers sync.WaitGroup
	for shard := range shardCount {
		shardInputs[shard] = make(chan logRecord, channelCapacity)
		aggregators.Go(func() {
			for record := range shardInputs[shard] {
				shardTotals[shard].addRecord(record)
			}
		})
	}
	for range parserCount {
		parsers.Go(func() {
			for line := range lines {
				record := logRecord{parseField(line, "user="), parseField(line, "status="), parseField(line, "bytes=")}
				shardInputs[record.user%shardCount] <- record
			}
		})
	}
	for producer := range producerCount {
		producers.Go(func() {
			for i := producer; i < lineCount; i += producerCount {
				record := generateRecord(i)
				lines <- fmt.Sprintf("time=%d user=%d status=%d bytes=%d", i, record.user, record.status, record.byteCount)
			}
		})
	}
	producers.Wait()
	close(lines)
	parsers.Wait()
	for _, input := range shardInputs {
		close(input)
	}
	aggregators.Wait()
	var merged userTotals
	for user := range merged {
		merged[user] = shardTotals[user%shardCount][user]
	}
	result := nsPerOp(start, lineCount)

	var expected userTotals
	for i := range lineCount {
		expected.addRecord(generateRecord(i))
	}
	require(merged == expected)
	return result
}

func init() {
	workloads["log_aggregator"] = benchLogAggregator
}
