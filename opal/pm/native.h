/* What our mpirun tells a rank, in its environment. */
#pragma once

#define OPAL_ENV_SEGMENT "ORIEL_SEGMENT_FD"
#define OPAL_ENV_OVERSUBSCRIBED "ORIEL_OVERSUBSCRIBED"
#define OPAL_ENV_RANK "OMPI_COMM_WORLD_RANK"
#define OPAL_ENV_SIZE "OMPI_COMM_WORLD_SIZE"
#define OPAL_ENV_APPNUM "ORIEL_APPNUM"
