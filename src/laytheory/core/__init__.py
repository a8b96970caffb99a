"""Scales, appraisals, evidence, and predict, explain and plan, independent of any one theory."""
