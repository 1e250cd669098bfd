"""What all models share: prediction sets, conformal ranks and the interface of a solver."""
