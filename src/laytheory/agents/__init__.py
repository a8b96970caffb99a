"""Multi-agent worlds, with belief tracking, planning, appraisal and emotion prediction."""
