// Many processes keep writing the time into a mapped file. One notes the time, then makes a severe call.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { PROCESSES = 50 };

static double now_ms(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1e3 + time.tv_nsec / 1e6;
}

int main(void) {
  int file = open("times", O_RDWR | O_CREAT | O_TRUNC, 0644);
  if (ftruncate(file, (PROCESSES + 1) * sizeof(double)) < 0) return 1;
  volatile double *times = mmap(NULL, (PROCESSES + 1) * sizeof(double), PROT_WRITE, MAP_SHARED, file, 0);
  for (int i = 1; i <= PROCESSES; i++) {
    if (fork() > 0) continue;
    for (;; times[i] = now_ms()) {
      if (i < PROCESSES) usleep(1000); // The last, which a freezer reaches last, never rests.
    }
  }
  usleep(200000);
  times[0] = now_ms();
  syscall(SYS_finit_module, -1, "", 0);
  return 0;
}
