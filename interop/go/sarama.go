package main

import (
	"context"
	"iter"
	"log"
	"sync"

	"github.com/IBM/sarama"
)

type saramaClient struct{}

func (saramaClient) produce(bootstrap []string, topic, codec string, records iter.Seq[pair], headers []pair) error {
	config := sarama.NewConfig()
	// By default it waits for the leader alone, and gives up after 0.3 seconds without one.
	config.Producer.RequiredAcks = sarama.WaitForAll
	config.Producer.Retry.Max = 600
	if err := config.Producer.Compression.UnmarshalText([]byte(codec)); err != nil {
		return err
	}
	producer, err := sarama.NewAsyncProducer(bootstrap, config)
	if err != nil {
		return err
	}

	closed := make(chan struct{})
	go func() {
		for err := range producer.Errors() {
			log.Fatal(err)
		}
		close(closed)
	}()

	for record := range records {
		next := &sarama.ProducerMessage{
			Topic: topic, Key: sarama.ByteEncoder(record.key), Value: sarama.ByteEncoder(record.value),
		}
		for _, header := range headers {
			next.Headers = append(next.Headers, sarama.RecordHeader{Key: header.key, Value: header.value})
		}
		producer.Input() <- next
	}
	producer.AsyncClose()
	<-closed
	return nil
}

func (saramaClient) consume(bootstrap []string, topic, group string, count int) error {
	config := sarama.NewConfig()
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	consumers, err := sarama.NewConsumerGroup(bootstrap, group, config)
	if err != nil {
		return err
	}

	ctx, finish := context.WithCancel(context.Background())
	defer finish()
	printer := &claimPrinter{remaining: count, finish: finish}
	// Consume returns at every rebalance, and commits the marked offsets before it does.
	for ctx.Err() == nil {
		if err := consumers.Consume(ctx, []string{topic}, printer); err != nil {
			return err
		}
	}
	return consumers.Close()
}

// A claimPrinter prints records until none remain. Sarama calls it from one goroutine per partition.
type claimPrinter struct {
	mutex     sync.Mutex
	remaining int
	finish    context.CancelFunc
}

func (*claimPrinter) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (*claimPrinter) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (p *claimPrinter) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for message := range claim.Messages() {
		var headers []pair
		for _, header := range message.Headers {
			headers = append(headers, pair{header.Key, header.Value})
		}
		p.mutex.Lock()
		printRecord(message.Partition, message.Offset, pair{message.Key, message.Value}, headers)
		session.MarkMessage(message, "")
		if p.remaining--; p.remaining == 0 {
			p.finish()
		}
		p.mutex.Unlock()
	}
	return nil
}
