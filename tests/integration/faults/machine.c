/* Preloaded into the relay, to give it a bad disk, clock and network. machine.rs drives it through the
 * file that FAULTS_CONTROL names. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum disk { SOUND, FULL, SYNCS_FAIL, SYNCS_HANG };
enum { TAILS = 4096, DESCRIPTORS = 512 };

/* What has been written to a file since its last sync. */
struct tail {
  int64_t inode, from, to;
};

static volatile struct {
  int64_t clock_ahead_seconds, disk, cuts;
  struct tail tails[TAILS];
} *control;

static _Atomic int64_t cuts_made;

__attribute__((constructor)) static void attach(void) {
  const char *path = getenv("FAULTS_CONTROL");
  int file = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
  void *mapped = mmap(NULL, sizeof *control, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (mapped == MAP_FAILED) abort();
  close(file);
  control = mapped;
  cuts_made = control->cuts;
}

/* Apart from its output and its log, the only files that the relay writes are the journal's. */
static int is_journal(int file, struct stat *status) {
  return control && file > STDERR_FILENO && fstat(file, status) == 0 && S_ISREG(status->st_mode);
}

static int fail(int error) {
  errno = error;
  return -1;
}

/* A negative offset stands for the file's own position. */
static ssize_t write_at(int file, const void *bytes, size_t count, off64_t offset) {
  struct stat status;
  if (is_journal(file, &status)) {
    /* A disk that fills up takes a part of the last write. */
    if (control->disk == FULL && (count /= 2) < 64) return fail(ENOSPC);
    int64_t from = offset >= 0 ? offset : fcntl(file, F_GETFL) & O_APPEND ? status.st_size : lseek(file, 0, SEEK_CUR);
    volatile struct tail *tail = &control->tails[status.st_ino % TAILS];
    if (tail->inode != (int64_t)status.st_ino || from < tail->from) tail->from = from;
    tail->to = from + (int64_t)count;
    tail->inode = (int64_t)status.st_ino;
  }
  return offset < 0 ? syscall(SYS_write, file, bytes, count) : syscall(SYS_pwrite64, file, bytes, count, offset);
}

ssize_t write(int file, const void *bytes, size_t count) { return write_at(file, bytes, count, -1); }

ssize_t pwrite64(int file, const void *bytes, size_t count, off64_t offset) {
  return write_at(file, bytes, count, offset);
}

static int sync_with(long call, int file) {
  struct stat status;
  if (!is_journal(file, &status)) return (int)syscall(call, file);
  while (control->disk == SYNCS_HANG) usleep(1000);
  if (control->disk == SYNCS_FAIL) return fail(EIO);
  int result = (int)syscall(call, file);
  volatile struct tail *tail = &control->tails[status.st_ino % TAILS];
  if (result == 0 && tail->inode == (int64_t)status.st_ino) tail->inode = 0;
  return result;
}

int fsync(int file) { return sync_with(SYS_fsync, file); }

int fdatasync(int file) { return sync_with(SYS_fdatasync, file); }

static void cut_connections(void) {
  int error = errno;
  for (int file = STDERR_FILENO + 1; file < DESCRIPTORS; file++) {
    struct sockaddr_storage peer = {0};
    socklen_t length = sizeof peer;
    if (getpeername(file, (struct sockaddr *)&peer, &length) == 0 && peer.ss_family == AF_INET) {
      shutdown(file, SHUT_RDWR);
    }
  }
  errno = error;
}

/* The relay reads a clock all the time, so this is also where its connections are cut. */
int clock_gettime(clockid_t clock, struct timespec *time) {
  int result = (int)syscall(SYS_clock_gettime, clock, time);
  if (!control) return result;
  if (clock == CLOCK_REALTIME) time->tv_sec += control->clock_ahead_seconds;
  int64_t cuts = control->cuts;
  if (cuts_made != cuts && atomic_exchange(&cuts_made, cuts) != cuts) cut_connections();
  return result;
}
