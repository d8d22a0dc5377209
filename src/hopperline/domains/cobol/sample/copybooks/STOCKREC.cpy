      *> Stock position of one item in one warehouse.
       01  STOCK-ITEM.
           05  STK-SKU             PIC X(8).
           05  STK-CLASS           PIC X.
               88  STK-FAST-MOVER  VALUE 'A'.
               88  STK-OBSOLETE    VALUE 'X'.
           05  STK-ON-HAND         PIC S9(5).
           05  STK-ALLOCATED       PIC 9(5).
           05  STK-ON-ORDER        PIC 9(5).
           05  STK-PACK-SIZE       PIC 9(3).
           05  STK-LEAD-WEEKS      PIC 99.
           05  STK-UNIT-COST       PIC 9(4)V99.
           05  STK-WEEK-SALES      PIC 9(4) OCCURS 6.
