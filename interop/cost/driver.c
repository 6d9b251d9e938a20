/* What librdkafka spends on records. The contract is in ../README.md.
 *
 * It takes the library's cheapest ways: values that are not copied, reports of failures only, and
 * the simple consumer's callback. */

#include <librdkafka/rdkafka.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

struct work {
    size_t size;
    long records, laps, read;
};

static void require(int holds, const char *problem) {
    if (!holds) {
        fprintf(stderr, "%s\n", problem);
        exit(1);
    }
}

static void print_cpu_seconds(void) {
    struct timespec spent;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &spent);
    printf("%ld.%09ld\n", (long)spent.tv_sec, spent.tv_nsec);
}

static void set(rd_kafka_conf_t *conf, const char *key, const char *value) {
    char problem[512];
    require(rd_kafka_conf_set(conf, key, value, problem, sizeof problem) == RD_KAFKA_CONF_OK, problem);
}

static void on_failure(rd_kafka_t *client, const rd_kafka_message_t *record, void *unused) {
    (void)client, (void)unused;
    require(0, rd_kafka_err2str(record->err));
}

static void produce(rd_kafka_t *client, rd_kafka_topic_t *topic, const struct work *work) {
    char *value = malloc(work->size);
    require(value != NULL, "out of memory");
    memset(value, 'x', work->size);
    for (long lap = 0; lap < work->laps; lap++) {
        for (long sent = 0; sent < work->records; sent++) {
            while (rd_kafka_produce(topic, RD_KAFKA_PARTITION_UA, 0, value, work->size, NULL, 0, NULL)) {
                rd_kafka_resp_err_t error = rd_kafka_last_error();
                require(error == RD_KAFKA_RESP_ERR__QUEUE_FULL, rd_kafka_err2str(error));
                rd_kafka_poll(client, 5);
            }
        }
        /* With no report to wake it, one long flush could sleep through its whole timeout. */
        while (rd_kafka_flush(client, 10) != RD_KAFKA_RESP_ERR_NO_ERROR) {
        }
        print_cpu_seconds();
    }
    free(value);
}

static void on_record(rd_kafka_message_t *record, void *opaque) {
    struct work *work = opaque;
    require(!record->err && record->offset == work->read && record->len == work->size, "bad record");
    if (++work->read % work->records == 0) {
        print_cpu_seconds();
    }
}

static void consume(rd_kafka_topic_t *topic, struct work *work) {
    require(rd_kafka_consume_start(topic, 0, RD_KAFKA_OFFSET_BEGINNING) == 0, "cannot start");
    while (work->read < work->records * work->laps) {
        require(rd_kafka_consume_callback(topic, 0, 100, on_record, work) >= 0, "cannot consume");
    }
    rd_kafka_consume_stop(topic, 0);
}

int main(int count, char **args) {
    if (count == 2 && strcmp(args[1], "version") == 0) {
        puts(rd_kafka_version_str());
        return 0;
    }
    require(count >= 7, "too few arguments: see interop/README.md");
    int is_producer = strcmp(args[1], "produce") == 0;
    struct work work = {.size = atol(args[4]), .records = atol(args[5]), .laps = atol(args[6])};

    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    set(conf, "bootstrap.servers", args[2]);
    if (is_producer) {
        set(conf, "delivery.report.only.error", "true");
        rd_kafka_conf_set_dr_msg_cb(conf, on_failure);
    } else {
        set(conf, "enable.auto.offset.store", "false");
    }
    for (int at = 7; at < count; at++) {
        char *equals = strchr(args[at], '=');
        require(equals != NULL, "expected KEY=VALUE");
        *equals = '\0';
        set(conf, args[at], equals + 1);
    }

    char problem[512];
    rd_kafka_type_t type = is_producer ? RD_KAFKA_PRODUCER : RD_KAFKA_CONSUMER;
    rd_kafka_t *client = rd_kafka_new(type, conf, problem, sizeof problem);
    require(client != NULL, problem);
    rd_kafka_topic_t *topic = rd_kafka_topic_new(client, args[3], NULL);
    require(topic != NULL, "cannot open the topic");
    if (is_producer) {
        produce(client, topic, &work);
    } else {
        consume(topic, &work);
    }
    rd_kafka_topic_destroy(topic);
    rd_kafka_destroy(client);
    return 0;
}
