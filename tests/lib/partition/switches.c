/* Enters the partitions that its arguments name, or for "raise" ends by SIGTERM. */
#include <nearslice/partition.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int count, char **words) {
    for (int i = 1; i < count; ++i) {
        if (strcmp(words[i], "raise") == 0)
            raise(SIGTERM);
#ifdef __cplusplus
        const nearslice::PartitionScope scope(atoi(words[i]));
        if (!scope.entered())
#else
        if (set_partition(atoi(words[i])) < 0)
#endif
            printf("%s: %s\n", words[i], nearslice_partition_error());
    }
    return 0;
}
