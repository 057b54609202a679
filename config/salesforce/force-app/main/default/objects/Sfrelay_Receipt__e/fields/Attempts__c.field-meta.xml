<?xml version="1.0" encoding="UTF-8"?>
<CustomField xmlns="http://soap.sforce.com/2006/04/metadata">
    <fullName>Attempts__c</fullName>
    <description>How many times it was sent.</description>
    <label>Attempts</label>
    <precision>10</precision>
    <scale>0</scale>
    <type>Number</type>
</CustomField>
