"""An ATIS and an arm over YARP."""
