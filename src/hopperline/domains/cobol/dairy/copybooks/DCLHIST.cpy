      * HOST VARIABLES FOR TABLE DAIRY.SUPPLY_HIST
       01  DCLSUPPLY-HIST.
           10  SH-MEMBER           PIC S9(9) COMP.
           10  SH-PERIOD           PIC S9(9) COMP.
           10  SH-LITRES           PIC S9(7) COMP-3.
           10  SH-GROSS            PIC S9(7)V99 COMP-3.
           10  SH-FORECAST         PIC S9(7) COMP-3.
           10  SH-TREND            PIC X.
       01  SH-FORECAST-IND         PIC S9(4) COMP.
