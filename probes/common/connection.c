#include "common/connection.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/events.h"

/* Far longer than the largest shader takes, so only a stopped collector runs into it. */
#define TIMEOUT_SECONDS 60

Settings settings;

static pthread_mutex_t opening = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t talking = PTHREAD_MUTEX_INITIALIZER;
static bool tried;
static _Atomic bool connected;
static int socket_descriptor = -1;
static ino_t socket_inode;

/* A program may close descriptors that it does not own, and get the number back for a file. */
static bool descriptor_is_ours(void) {
    struct stat status;
    return !fstat(socket_descriptor, &status) && S_ISSOCK(status.st_mode) &&
           status.st_ino == socket_inode;
}

/* A thread that was cancelled in the middle of a message would keep the lock for ever. */
static int start_talking(void) {
    int cancellation;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    pthread_mutex_lock(&talking);
    return cancellation;
}

static void stop_talking(int cancellation) {
    pthread_mutex_unlock(&talking);
    pthread_setcancelstate(cancellation, NULL);
}

static bool give_up(void) {
    connected = false;
    /* Not closed, since another thread may be about to use the number. */
    if (descriptor_is_ours())
        shutdown(socket_descriptor, SHUT_RDWR);
    return false;
}

static bool send_all(const char *data, size_t size, int descriptor) {
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(sizeof(int))];
    } rights = {.space = {0}};
    rights.header.cmsg_len = CMSG_LEN(sizeof(int));
    rights.header.cmsg_level = SOL_SOCKET;
    rights.header.cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(&rights.header), &descriptor, sizeof descriptor);
    for (size_t done = 0; done < size;) {
        struct iovec rest = {(void *)(data + done), size - done};
        struct msghdr message = {.msg_iov = &rest, .msg_iovlen = 1};
        if (descriptor >= 0 && !done) {
            message.msg_control = &rights;
            message.msg_controllen = sizeof rights;
        }
        ssize_t sent = sendmsg(socket_descriptor, &message, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR)
            return give_up();
        done += sent > 0 ? sent : 0;
    }
    return true;
}

static bool receive_all(void *data, size_t size, bool patient) {
    for (size_t done = 0; done < size;) {
        ssize_t received = recv(socket_descriptor, (char *)data + done, size - done, 0);
        if (received > 0)
            done += received;
        else if (!received || !(errno == EINTR || (patient && errno == EAGAIN)))
            return give_up();
    }
    return true;
}

static bool send_message(Message kind, const void *head, size_t head_size, const void *rest,
                         size_t rest_size, int descriptor) {
    Header header = {kind, head_size + rest_size};
    return connected && (descriptor_is_ours() || give_up()) &&
           send_all((const char *)&header, sizeof header, descriptor) &&
           send_all(head, head_size, -1) && send_all(rest, rest_size, -1);
}

void connection_send(Message kind, const void *head, size_t head_size, const void *rest,
                     size_t rest_size) {
    int cancellation = start_talking();
    send_message(kind, head, head_size, rest, rest_size, -1);
    stop_talking(cancellation);
}

void connection_send_descriptor(Message kind, const void *head, size_t head_size, int descriptor) {
    int cancellation = start_talking();
    send_message(kind, head, head_size, NULL, 0, descriptor);
    stop_talking(cancellation);
}

void connection_report(Problem problem, uint32_t device, int64_t detail) {
    connection_send(MESSAGE_NOTICE, &(Notice){problem, device, detail}, sizeof(Notice), NULL, 0);
    if (!connected)
        events_note_unsent_problem();
}

void *connection_ask(Message kind, const void *head, size_t head_size, size_t *answer_size) {
    Header header = {0};
    void *answer = NULL;
    int cancellation = start_talking();
    /* A flush lasts as long as the reader of the output likes, and the user asked to be held. A
     * snapshot waits until earlier ones have been replayed. */
    bool is_patient =
        kind == MESSAGE_FLUSH || kind == MESSAGE_PLAN_SNAPSHOT || kind == MESSAGE_ARM_SNAPSHOTS;
    if (send_message(kind, head, head_size, NULL, 0, -1) &&
        receive_all(&header, sizeof header, is_patient) && header.size) {
        answer = malloc(header.size);
        if (!(answer ? receive_all(answer, header.size, false) : give_up())) {
            free(answer);
            answer = NULL;
        }
    }
    stop_talking(cancellation);
    *answer_size = answer ? header.size : 0;
    return answer;
}

bool connection_alive(void) {
    struct pollfd hang_up = {.fd = socket_descriptor, .events = POLLRDHUP};
    return connected && (poll(&hang_up, 1, 0) <= 0 || give_up());
}

static bool connect_to(const char *name, size_t length) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (length >= sizeof address.sun_path - 1)
        return false;
    memcpy(address.sun_path + 1, name, length);
    socklen_t address_size = offsetof(struct sockaddr_un, sun_path) + 1 + length;
    struct timeval timeout = {.tv_sec = TIMEOUT_SECONDS};
    struct ucred peer;
    socklen_t peer_size = sizeof peer;
    struct stat status;
    int first = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    /* A program that has closed its stdin or stdout must not find our socket there. */
    int opened = fcntl(first, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(first);
    if (opened < 0)
        return false;
    /* Once the collector is gone, any user could take its name and ask for our shaders. */
    if (setsockopt(opened, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout) ||
        setsockopt(opened, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) ||
        connect(opened, (struct sockaddr *)&address, address_size) ||
        getsockopt(opened, SOL_SOCKET, SO_PEERCRED, &peer, &peer_size) || peer.uid != geteuid() ||
        fstat(opened, &status)) {
        close(opened);
        return false;
    }
    socket_descriptor = opened;
    socket_inode = status.st_ino;
    return connected = true;
}

static void close_own_descriptor(void) {
    if (descriptor_is_ours())
        close(socket_descriptor);
    socket_descriptor = -1;
}

static void forget_in_child(void) {
    close_own_descriptor();
    connected = tried = false;
    opening = talking = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    events_forget();
}

__attribute__((constructor)) static void watch_for_fork(void) {
    pthread_atfork(NULL, NULL, forget_in_child);
}

/* A collector hangs up on a process that it leaves to an outer run. */
static void greet(RuntimeId runtime) {
    size_t size;
    void *answer =
        connection_ask(MESSAGE_HELLO, &(Hello){PROTOCOL_VERSION, runtime}, sizeof(Hello), &size);
    if (size == sizeof settings || give_up())
        memcpy(&settings, answer, size);
    else
        close_own_descriptor();
    free(answer);
}

bool connection_open(RuntimeId runtime) {
    pthread_mutex_lock(&opening);
    for (const char *names = tried ? NULL : secure_getenv(SOCKET_VARIABLE); names && *names;) {
        size_t length = strcspn(names, SOCKET_SEPARATOR);
        if (connect_to(names, length))
            greet(runtime);
        names = connected ? NULL : names + length + (names[length] != 0);
    }
    if (!tried && connected && settings.any_event)
        events_start();
    tried = true;
    pthread_mutex_unlock(&opening);
    return connected;
}
