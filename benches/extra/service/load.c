// The service's clients, in C so that they have no collector. Requests fall due at a fixed rate whatever the
// service does, and a latency counts from then. Those after the warm-up go to a file, as doubles in ms.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "answers.h"

enum { CONNECTIONS = 64, READS = 4, ORDERS = 8, LONGEST_ANSWER = 1 << 16, PATIENCE_MS = 10000 };

typedef struct {
    int socket;
    bool is_busy;
    long request;
    Order wanted[ORDERS];
    size_t length;
    char answer[LONGEST_ANSWER];
} Connection;

static Connection connections[CONNECTIONS];
static uint16_t port;
static uint32_t entries, *newest;
static long warm_up, total, sent, ended, served, wrong; // in requests
static double start_ms, interval_ms, *latencies;

static void fail(const char *what) {
    perror(what);
    exit(1);
}

static double now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

static double due_ms(long request) { return start_ms + request * interval_ms; }

static uint32_t random_id(void) {
    static uint64_t rng = 5;
    rng = rng * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)((rng >> 32) * entries >> 32);
}

static int connected_socket(void) {
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address)) fail("connecting to the service");
    return fd;
}

static void end_request(Connection *connection) {
    latencies[connection->request] = now_ms() - due_ms(connection->request);
    connection->is_busy = false;
    ended++;
}

static void end_with_failure(Connection *connection) {
    end_request(connection);
    close(connection->socket);
    connection->socket = connected_socket();
}

static void send_request(Connection *connection) {
    char text[512], *at = text;
    for (int i = 0; i < ORDERS; i++) {
        uint32_t id = random_id();
        connection->wanted[i] = (Order){id, newest[id] + (i >= READS)};
        at += sprintf(at, "%s%u", i == 0 ? "POST /orders?read=" : i == READS ? "&replace=" : ",", id);
    }
    if (sent == warm_up) at = stpcpy(at, "&first=true");
    at = stpcpy(at, " HTTP/1.1\r\nHost: localhost\r\nContent-Length: 0\r\n\r\n");
    connection->is_busy = true;
    connection->request = sent++;
    connection->length = 0;
    if (send(connection->socket, text, (size_t)(at - text), MSG_NOSIGNAL) != at - text)
        end_with_failure(connection);
}

static void receive(Connection *connection) {
    char *answer = connection->answer;
    ssize_t got =
        recv(connection->socket, answer + connection->length, LONGEST_ANSWER - 1 - connection->length, 0);
    if (got > 0) connection->length += (size_t)got;
    answer[connection->length] = 0;
    const char *gap = strstr(answer, "\r\n\r\n"), *size = strstr(answer, "Content-Length:");
    if (got <= 0 || (gap && (!size || strncmp(answer, "HTTP/1.1 200", 12)))) {
        end_with_failure(connection);
    } else if (gap && answer + connection->length >= gap + 4 + atol(strchr(size, ':') + 1)) {
        end_request(connection);
        served += connection->request >= warm_up;
        wrong += !is_right(gap + 4, connection->wanted, ORDERS, newest);
    }
}

// Sends what is due, and waits for an answer or for the next request that a connection is free for.
static void step(double deadline_ms) {
    struct pollfd polls[CONNECTIONS];
    Connection *busy[CONNECTIONS];
    nfds_t count = 0;
    double now = now_ms();
    for (Connection *connection = connections; connection < connections + CONNECTIONS; connection++) {
        if (!connection->is_busy && sent < total && due_ms(sent) <= now) send_request(connection);
        if (!connection->is_busy) continue;
        polls[count] = (struct pollfd){.fd = connection->socket, .events = POLLIN};
        busy[count++] = connection;
    }
    if (ended == total) return;
    double wait_ms = (sent < total && count < CONNECTIONS ? due_ms(sent) : deadline_ms) - now_ms();
    long wait_ns = wait_ms > 0 ? (long)(wait_ms * 1e6) : 0;
    if (ppoll(polls, count, &(struct timespec){wait_ns / 1000000000, wait_ns % 1000000000}, NULL) < 0)
        fail("ppoll");
    for (nfds_t i = 0; i < count; i++)
        if (polls[i].revents) receive(busy[i]);
}

// Returns with nothing outstanding, so that a backlog from the JIT's work in the warm-up stays out of the
// window.
static void run_phase(long requests) {
    start_ms = now_ms() - sent * interval_ms;
    total += requests;
    double deadline_ms = due_ms(total) + PATIENCE_MS;
    while (ended < total && now_ms() < deadline_ms) step(deadline_ms);
    // What is still unanswered has failed, and has waited at least this long.
    for (int i = 0; i < CONNECTIONS; i++)
        if (connections[i].is_busy) end_with_failure(&connections[i]);
    for (; sent < total; sent++, ended++) latencies[sent] = deadline_ms - due_ms(sent);
}

int main(int argc, char **argv) {
    if (argc != 7) {
        fputs("usage: load PORT ENTRIES REQUESTS_PER_SECOND WARM_UP_SECONDS SECONDS FILE\n", stderr);
        return 2;
    }
    port = (uint16_t)atoi(argv[1]);
    entries = (uint32_t)atol(argv[2]);
    double rate = atof(argv[3]);
    interval_ms = 1e3 / rate;
    warm_up = (long)(rate * atof(argv[4]));
    long measured = (long)(rate * atof(argv[5]));
    newest = calloc(entries, sizeof *newest);
    latencies = calloc((size_t)(warm_up + measured), sizeof *latencies);
    if (!newest || !latencies) fail("calloc");

    prctl(PR_SET_TIMERSLACK, 1); // or every request would leave 50 us late
    for (int i = 0; i < CONNECTIONS; i++) connections[i].socket = connected_socket();
    run_phase(warm_up);
    run_phase(measured);

    FILE *file = fopen(argv[6], "wb");
    if (!file || fwrite(latencies + warm_up, sizeof *latencies, (size_t)measured, file) != (size_t)measured ||
        fclose(file))
        fail(argv[6]);
    printf("failed=%ld wrong=%ld load_cpu_s=%.2f\n", measured - served, wrong,
           (double)clock() / CLOCKS_PER_SEC);
    return 0;
}
